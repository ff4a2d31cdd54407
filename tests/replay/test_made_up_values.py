"""Ids and times need no pattern, and are rebound by where they came from."""

import json
import random
import time
import uuid
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime
from pathlib import Path

import pytest

from pytest_aitest import Agent, Judge, ReplayError, Script, call, expect
from support.replay.exchange import last, last_json, pasted
from support.vendors import Call

CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_id(**_):
    return str(uuid.uuid4())


def now(zone=UTC):
    return datetime.now(zone)


MADE_UP = {
    "uuid4": new_id,
    "uuid1": lambda: str(uuid.uuid1(random.getrandbits(48))),
    "uuid7": lambda: "019b6d5e-1f2a-7" + new_id()[15:],
    "upper": lambda: new_id().upper(),
    "hex": lambda: f"usr_{uuid.uuid4().hex}",
    "ulid": lambda: "01" + "".join(random.choices(CROCKFORD, k=24)),
    "iso": lambda: now().isoformat(),
    "naive": lambda: str(datetime.now().astimezone().replace(tzinfo=None)),
    "offset": lambda: now(timezone(timedelta(hours=-3, minutes=-30))).isoformat(),
    "javascript": lambda: now().strftime("%a %b %d %Y %H:%M:%S.%f GMT+0000 (UTC)"),
    "compact": lambda: now().strftime("%Y%m%dT%H%M%SZ"),
    "mail": lambda: format_datetime(now()),
    "git": lambda: now().strftime("%a %b %d %H:%M:%S %Y +0000"),
    "locale": lambda: now().strftime("%m/%d/%Y, %I:%M:%S %p"),
    "seconds": time.time,
    "milliseconds": lambda: time.time_ns() // 10**6,
    "nanoseconds": time.time_ns,
}


def test_each_kind_is_rebound_with_no_pattern(exchange):
    made = []

    def make():
        made.append({kind: make() for kind, make in MADE_UP.items()})
        return made[-1]

    replies = [Call("look"), lambda body: Call("update_order", last_json(body)), last]
    exchange.record(replies, [make, lambda **given: f"Got {given}"])
    # So that the kinds that count whole seconds differ too.
    time.sleep(1)

    result = exchange.replay([make, lambda **given: f"Got {given}"])

    assert all(made[0][kind] != made[1][kind] for kind in MADE_UP)
    assert result.all_tool_calls[1].arguments == made[1]
    assert result.final_response == f"Got {made[1]}"


@pytest.mark.parametrize(
    ("then", "today"),
    [
        (lambda: str(uuid.uuid5(uuid.NAMESPACE_DNS, new_id())),) * 2,
        (new_id, MADE_UP["uuid1"]),
        (new_id, MADE_UP["upper"]),
        (lambda: (now() + timedelta(days=7)).isoformat(),) * 2,
        (lambda: (now() - timedelta(minutes=1)).isoformat(),) * 2,
        (MADE_UP["iso"], lambda: "2020-01-01T00:00:00.000001+00:00"),
        (lambda: "2020-01-01T00:00:00.000001+00:00", MADE_UP["iso"]),
        (MADE_UP["iso"], MADE_UP["offset"]),
        (MADE_UP["iso"], MADE_UP["naive"]),
        (MADE_UP["iso"], lambda: now().isoformat(timespec="seconds")),
        (MADE_UP["milliseconds"], lambda: int(time.time())),
    ],
    ids=[
        "hash",
        "version",
        "case",
        "future",
        "past",
        "frozen",
        "thawed",
        "zone",
        "naive",
        "precision",
        "unit",
    ],
)
def test_what_only_looks_made_up_has_to_match(exchange, then, today):
    exchange.looks_at(lambda: {"at": then()})

    assert "at $.at" in exchange.miss([lambda: {"at": today()}])


def test_what_the_model_supplied_is_data(exchange):
    owner = new_id()
    supply = [lambda _: Call("create_order", {"owner": owner, "due": now().isoformat()}), "Done"]
    exchange.record(supply, [lambda **given: given])

    assert exchange.replay([lambda **given: given])
    for change in [lambda: {"owner": new_id()}, lambda: {"due": now().isoformat()}]:
        message = exchange.miss([lambda change=change, **given: given | change()])
        assert "so it is data" in message
        assert "@pytest.mark" not in message
    assert exchange.replay([lambda **given: given | {"owner": new_id()}], volatile=["$..owner"])


def test_an_id_in_a_literal_prompt_is_data(exchange):
    exchange.prompt = f"Find {new_id()}"
    exchange.record(["Found"], [])
    exchange.prompt = f"Find {new_id()}"

    message = exchange.miss([])

    assert message.startswith("the prompt changed")
    assert exchange.replay([], **pasted(message))


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ([new_id() for _ in "ab"], [new_id() for _ in "ab"], {}),
        ([new_id() for _ in "ab"], [new_id() for _ in "ab"], {"volatile": [r"[0-9a-f-]{36}"]}),
        (["T-1", "T-2"], ["T-8", "T-9"], {"volatile": [r"T-\d+"]}),
        ([1, 2], [8, 9], {"volatile": ["$..id"]}),
    ],
    ids=["uuid", "uuid with a pattern", "prefixed", "counter"],
)
def test_the_wrong_id_and_one_id_twice_both_fail(exchange, old, new, options):
    def results(*ids):
        return [{"id": one} for one in ids]

    replies = [[Call("create_order")] * 2, Call("get_order", {"id": old[0]}), "Done"]
    exchange.record(replies, results(*old, old[0]), **options)

    assert exchange.replay(results(*new, new[0]), **options)
    assert "the wrong id" in exchange.miss(results(*new, new[1]), **options)
    assert "two different ids" in exchange.miss(results(*[new[0]] * 3), **options)


@pytest.mark.parametrize("volatile", ["$..id", r'"id": ?(\d+)'])
@pytest.mark.parametrize("prompt", ["Order 2 pens", "Order a couple of pens"])
@pytest.mark.parametrize("other", ["quantity", "shelf", "order_version"])
def test_the_id_2_is_not_the_quantity_2(exchange, volatile, prompt, other):
    exchange.prompt = prompt
    update = Call("update_order", {"order_id": 2, other: 2})
    replies = [Call("create_order"), update, "Order #2 has 2 pens."]
    exchange.record(replies, [{"id": 2}, {"id": 2, other: 2}], volatile=[volatile])

    result = exchange.replay([{"id": 7}, {"id": 7, other: 2}], volatile=[volatile])

    assert result.all_tool_calls[1].arguments == {"order_id": 7, other: 2}
    assert result.final_response == "Order #7 has 2 pens."
    assert f"$.{other}" in exchange.miss([{"id": 7}, {"id": 7, other: 7}], volatile=[volatile])


@pytest.mark.parametrize("key", ["stock", "user_id"])
def test_a_number_that_only_equals_an_id_is_neither_rebound_nor_excused(exchange, key):
    def results(order, other):
        return [{"id": order}, {key: other}, "ok"]

    replies = [Call("create_order"), Call("look"), Call("add_comment", {"guests": 2}), "For 2"]
    exchange.record(replies, results(2, 2), volatile=["$.id"])

    result = exchange.replay(results(7, 2), volatile=["$.id"])

    assert (result.all_tool_calls[2].arguments, result.final_response) == ({"guests": 2}, "For 2")
    assert f"$.{key}" in exchange.miss(results(7, 7), volatile=["$.id"])


@pytest.mark.parametrize(
    "form",
    [str.upper, lambda one: one.replace("-", ""), lambda one: one[-12:]],
    ids=["upper", "hex", "end"],
)
def test_an_id_in_another_form_is_the_same_id(exchange, form):
    exchange.record(
        [Call("look"), lambda body: Call("get_order", {"id": form(last(body))}), "."],
        [new_id, "ok"],
    )

    made, got = exchange.replay([new_id, "ok"]).all_tool_calls

    assert got.arguments == {"id": form(made.result)}


def test_the_wrong_id_fails_in_another_form_and_when_a_prompt_has_its_start(exchange):
    def results(chosen, owner):
        ids = [new_id(), new_id()]
        return {"ids": ids, "next": ids[chosen].upper(), "owner": owner}

    owner = new_id()
    exchange.prompt = f"Find {owner[:8]}"
    exchange.looks_at(results(0, owner))

    assert exchange.replay([results(0, owner)])
    assert "the wrong id" in exchange.miss([results(1, owner)])
    assert "$.owner" in exchange.miss([results(0, new_id())])


def test_a_set_of_ids_is_paired_once_they_can_be_told_apart(exchange):
    def results(order, stranger=None):
        ids = [new_id() for _ in range(3)]
        rows = [{"id": one, "n": n} for n, one in enumerate(ids)]
        return [{"open": [stranger or ids[0], *ids[1:]][::order]}, rows]

    rules = {"unordered": ["$.open"]}
    exchange.record([Call("look"), Call("list_orders"), "Done"], results(1), **rules)

    assert exchange.replay(results(-1), **rules)
    assert "the wrong id" in exchange.miss(results(-1, new_id()), **rules)


def test_two_folders_of_one_name_never_become_one(project, model, agent):
    model.queue(Call("copy"), "Done")
    targets = iter([1, 0])

    def test_it(aitest_run, tmp_path_factory):
        folders = [str(tmp_path_factory.mktemp("data")) for _ in range(2)]

        def copy() -> dict:
            return {"from": folders[0], "to": folders[next(targets)]}

        aitest_run(agent(tools=[copy]), "Go")

    project.run("record", test_it)
    with pytest.raises(ReplayError, match="two different ids"):
        project.run("replay", test_it)


def test_a_long_session_still_knows_its_first_ids(project, model, agent):
    def first_id(body):
        return body["messages"][2]["content"]

    model.queue(Call("new_id"), "x" * 20_000, "Yes", first_id)
    clerk, results = agent(tools=[new_id]), []

    def turn(name):
        @pytest.mark.session("long")
        def test(aitest_run):
            results.append(aitest_run(clerk, name))

        test.__name__ = name
        return test

    tests = [turn(f"test_{n}") for n in range(3)]
    project.run("record", *tests)
    project.run("replay", *tests)

    assert "history_omitted" in project.cassettes[2].read_text()
    assert results[-1].final_response == results[-3].all_tool_calls[0].result


def test_two_counters_that_meet_by_chance_stay_apart(exchange):
    replies = [
        Call("create_order"),
        Call("add_comment", {"order_id": 1}),
        Call("look", {"order_id": 1, "comment_id": 1}),
        "Done",
    ]
    exchange.record(replies, [{"id": 1}, {"id": 1}, "ok"], volatile=["$.id"])

    for order, comment in [(5, 9), (5, 5)]:
        result = exchange.replay([{"id": order}, {"id": comment}, "ok"], volatile=["$.id"])
        assert result.all_tool_calls[2].arguments == {"order_id": order, "comment_id": comment}


def test_a_volatile_value_that_is_no_id_may_repeat_or_not(exchange):
    rules = {"volatile": ["$.took_ms", "$.node_id"]}
    same = {"took_ms": 5, "node_id": "node-1"}
    exchange.record([[Call("look")] * 2, "It took 5 steps"], [same, same], **rules)

    result = exchange.replay([same, {"took_ms": 6, "node_id": "node-2"}], **rules)

    assert result.final_response == "It took 5 steps"


def test_the_start_of_an_id_is_rebound(exchange):
    exchange.record([Call("look"), lambda body: f"Made {last(body)[:8]}."], [new_id])

    result = exchange.replay([new_id])

    assert result.final_response == f"Made {result.all_tool_calls[0].result[:8]}."


def test_ids_may_be_keys(exchange):
    def by_id(*names):
        return lambda: {new_id(): {"name": name} for name in names}

    def ask_for_b(body):
        return Call("get_order", {"id": list(last_json(body))[1]})

    exchange.record([Call("list_orders"), ask_for_b, "Done"], [by_id("a", "b"), "ok"])

    listed, got = exchange.replay([by_id("b", "a"), "ok"]).all_tool_calls

    assert listed.value[got.arguments["id"]] == {"name": "b"}
    assert ".name" in exchange.miss([by_id("a", "c"), "ok"])


@pytest.mark.parametrize("seed", ["call", "script"])
def test_a_value_from_the_tests_own_call_stays_made_up_in_a_prompt(
    project, model, agent, puppet, seed
):
    model.queue(last)
    server = puppet()

    def test_it(aitest_run):
        made = f"{new_id()} at {now().isoformat()}"
        aitest_run.call(server, "echo", text="a secret of the test")
        if seed == "call":
            aitest_run.call(server, "echo", text=made)
        else:
            aitest_run(Agent(Script([call("echo", text=made), "."]), mcp_servers=[server]), "Seed")
        assert aitest_run(agent(), f"Close {made}").final_response == f"Close {made}"

    project.run("record", test_it)
    first = project.stored
    project.run("replay", test_it)
    model.queue(last)
    project.run("record", test_it)

    assert project.stored == first
    assert "a secret of the test" not in project.cassette.read_text()


def test_later_turns_sessions_and_judges_follow_the_ids(project, model, agent, provider):
    orders = iter([1, -1])

    def create() -> dict:
        order = next(orders)
        rows = [{"id": new_id(), "n": n} for n in range(100)]
        return dict([("rows", rows[::order]), ("at", now().isoformat())][::order])

    def first_id(body):
        return json.loads(body["messages"][2]["content"])["rows"][0]["id"]

    model.queue(Call("create"), first_id, '{"explanation": "So.", "passed": true}', *[first_id] * 2)
    clerk, ids = agent(tools=[create]), []
    marks = [pytest.mark.session("one"), pytest.mark.aitest(unordered=["$.rows"])]

    def test_first(aitest_run):
        result = aitest_run(clerk, "Create")
        ids.extend(row["id"] for row in result.all_tool_calls[0].value["rows"] if row["n"] == 0)
        assert Judge(provider)(result, "It names an id")
        assert aitest_run(clerk, "Again").final_response == result.final_response == ids[-1]

    def test_second(aitest_run):
        assert aitest_run(clerk, "Once more").final_response == ids[-1]

    test_first.pytestmark = test_second.pytestmark = marks
    project.run("record", test_first, test_second)
    project.run("replay", test_first, test_second)


def test_a_factorys_folder_does_not_depend_on_the_tests_before_it(project, model, agent):
    def touch(path: str) -> str:
        Path(path).touch()
        return f"Made {path}"

    model.respond = lambda body: (
        Call("touch", {"path": last(body)}) if len(body["messages"]) == 1 else "Done"
    )

    @pytest.mark.parametrize("name", ["first", "second"])
    def test_it(aitest_run, tmp_path_factory, name):
        file = tmp_path_factory.mktemp("data") / name
        expect(aitest_run(agent(tools=[touch]), str(file))).executed("touch")
        assert file.exists()

    project.run("record", test_it)
    project.run("replay", test_it, flags=["-k", "second"])


def random_value(rng, depth=0):
    """Data in which an `Id` stands for whatever id a run makes up in that place."""
    match rng.choice("iinsfb" + "ld" * (3 - depth)) if depth else "d":
        case "i":
            return Id(rng.randrange(4))
        case "n":
            return rng.randrange(10)
        case "f":
            return rng.random()
        case "b":
            return rng.choice([True, False, None])
        case "s":
            return rng.choice(["pen", "2", "2020-01-01T10:00:00Z", "a\nb", "ü 7"])
        case "l":
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    keys = rng.sample(["id", "at", "count", "name", "items", "é"], rng.randrange(1, 5))
    return {key: random_value(rng, depth + 1) for key in keys}


class Id(int):
    pass


def with_ids(value, ids, rng):
    match value:
        case Id():
            return ids[value]
        case list():
            return [with_ids(item, ids, rng) for item in value]
        case dict():
            keys = rng.sample(list(value), len(value))
            return {key: with_ids(value[key], ids, rng) for key in keys}
    return value


def changed(value, rng):
    """With one thing in it changed, added or taken away."""
    match value:
        case Id():
            return Id((value + rng.randrange(1, 4)) % 4)
        case list() | dict() if value and rng.random() < 0.8:
            place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
            copy = value.copy()
            copy[place] = changed(value[place], rng)
            if rng.random() < 0.2:
                del copy[place]
            return copy
        case list():
            return [*value, 0]
        case dict():
            return value | {"more": 0}
        case str():
            return rng.choice([value + "0", value[1:], value.replace("0", "1") + "."])
        case bool() | None:
            return not value
    return rng.choice([value + 1, str(value)])


def test_any_renaming_of_ids_passes_and_any_change_to_data_fails(project, model, agent):
    model.respond = lambda body: Call("look") if len(body["messages"]) == 1 else "Seen"
    cases = [random_value(random.Random(seed)) for seed in range(150)]
    rng, missed = random.Random(0), []

    def running(change):
        def test_it(aitest_run):
            for number, case in enumerate(cases):
                ids = [str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in range(4)]
                # The ids are met first, so that to swap one for another is a change.
                result = [ids, with_ids(change(case), ids, rng)]
                try:
                    aitest_run(agent(tools=[looking(result)]), f"Case {number}")
                except ReplayError:
                    missed.append(number)

        return test_it

    def looking(result):
        def look():
            return json.dumps(result)

        return look

    project.run("record", running(lambda case: case))
    project.run("replay", running(lambda case: case))
    assert missed == []

    project.run("replay", running(lambda case: changed(case, rng)))
    assert missed == list(range(len(cases)))
