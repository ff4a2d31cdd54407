"""JSON is compared as JSON, and a failure says where it differs and what would excuse that."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from pytest_aitest import ConfigError, ReplayError
from support.replay.exchange import last_json, pasted
from support.vendors import Call

TODAY = datetime.now(UTC).date().isoformat()
A, B = "3f786850e387550fdab836ed7e6dc881de23001b", "89e6c98d92887913cadf06b2adb97f26cde4849b"


def test_the_order_of_keys_and_the_spacing_mean_nothing(exchange):
    exchange.looks_at('{"a": 1.0, "b": {"c": "{\\"x\\": 1, \\"y\\": 2}", "d": [1, 2]}}')

    assert exchange.replay(['{"b":{"d":[1,2],"c":"{\\"y\\":2,\\"x\\":1}"},\n"a":1}'])


def test_the_order_of_required_means_nothing(project, model, agent, puppet):
    def listing(*required):
        inner = {"type": "object", "required": required}
        schema = {"type": "object", "properties": {"box": inner}, "required": required}
        return agent(mcp_servers=[puppet(tools=[{"name": "echo", "inputSchema": schema}])])

    model.queue("Hello", "Hello")
    project.ask("record", listing("a", "b"))
    first = project.stored

    assert project.ask("replay", listing("b", "a"))
    project.cassette.unlink()
    project.ask("record", listing("b", "a"))
    assert project.stored == first


@pytest.mark.parametrize(
    ("then", "today", "place", "options"),
    [
        ({"page": {"cursor": "abc"}}, {"page": {"cursor": "xyz"}}, "$.page.cursor", "$..cursor"),
        ({"rows": [{"n": 4}]}, {"rows": [{"n": 5}]}, "$.rows[0].n", "$..n"),
        ({"a b": [1]}, {"a b": [2]}, '$["a b"][0]', '$..["a b"][*]'),
        (f"Done.\nCommit: {A}", f"Done.\nCommit: {B}", "line 2, column 9", r"\b[0-9a-f]{40}\b"),
        ("Opened T-41.", "Opened T-42.", "line 1, column 8", r"T-\d+"),
        ("next: cursor=eyJ4IjoxfQ==", "next: cursor=eyJ4IjoyfQ==", "line 1, column 7", None),
        ("It took 0.5s", "It took 12.25s", "line 1, column 9", None),
        ("4 pens", "15 pens", "line 1, column 1", r"(\d+) pens"),
        ("It took 980ms", "It took 1.2s", "line 1, column 9", None),
        (["3f78685a", "0b1c2d3e"], ["89e6c98d", "fab12345"], "$[0]", r"\b[0-9a-f]{8}\b"),
        ({"by": {"T-10": "a"}}, {"by": {"T-11": "a"}}, "$.by.T-10", r"T-\d+"),
        ("In /tmp/tmpqwertyui/a", "In /tmp/tmpasdfghjk/a", "line 1, column 4", None),
        ("datetime(2020, 1, 2, 3, 4, 5)", "datetime(2021, 2, 3, 4, 5, 6)", "line 1", None),
        ("Job \x1b[32m41\x1b[0m", "Job \x1b[32m52\x1b[0m", "line 1", None),
        ("Labels: bug, ui", "Labels: ui, bug", "line 1, column 9", "Labels: (.+)"),
        ({"cache": "hit"}, {"cache": None}, "$.cache", "$..cache"),
        ("7", "8", "line 1, column 1", None),
        ({"out": "[main 3f78685] a\nb"}, {"out": "[main 89e6c98] a\nb"}, "$.out, line 1", None),
    ],
)
def test_a_failure_names_the_place_and_its_line_makes_the_test_pass(
    exchange, then, today, place, options
):
    exchange.looks_at(then)

    message = exchange.miss([today])

    assert f"changed since the recording, at {place}" in message
    assert options is None or pasted(message) == {"volatile": [options]}
    assert exchange.replay([today], **pasted(message))


@pytest.mark.parametrize(
    ("then", "today", "options"),
    [
        ({"labels": ["a", "b"]}, {"labels": ["b", "a"]}, {"unordered": ["$..labels"]}),
        ("a.txt\nb.txt", "b.txt\na.txt", {"unordered": ["$"]}),
        (
            [{"name": "a", "seq": 1, "tag": "x"}, {"name": "b", "seq": 2, "tag": "y"}],
            [{"name": "b", "seq": 4, "tag": "y"}, {"name": "a", "seq": 3, "tag": "x"}],
            {"unordered": ["$"], "volatile": ["$..seq"]},
        ),
    ],
    ids=["set", "lines", "with a counter"],
)
def test_another_order_gets_an_unordered_line(exchange, then, today, options):
    exchange.looks_at(then)

    assert pasted(exchange.miss([today])) == options
    assert exchange.replay([today], **options)


@pytest.mark.parametrize(
    "today", [["a", "a", "b"], ["a", "b"], ["b", "a", "c"], ["a", "b", "b", "a"]]
)
def test_an_unordered_list_still_needs_the_same_items(exchange, today):
    exchange.looks_at(["a", "b", "b"])

    assert exchange.miss([today], unordered=["$"])


@pytest.mark.parametrize(
    ("then", "today", "later", "broken"),
    [
        (
            "Key is a1B2c3D4e5F6g7H8",
            "Key is Z9y8X7w6V5u4T3s2",
            "Key is -9y8X7_6V5u4T3s2",
            "Key is locked",
        ),
        ("已创建工单35935号", "已创建工单41号", "已创建工单7号", "创建失败"),
        ("0.1234567890123456", "0.6543210987654321", "0.5", "none"),
    ],
    ids=["token", "chinese", "fraction"],
)
def test_a_line_holds_for_later_values_and_hides_no_more(exchange, then, today, later, broken):
    exchange.looks_at(then)

    options = pasted(exchange.miss([today]))

    assert exchange.replay([later], **options)
    assert exchange.miss([broken], **options)


def test_what_is_already_volatile_is_hidden_and_stays_in_the_line(exchange):
    def result(cursor, count):
        return {"id": str(uuid.uuid4()), "count": count, "cursor": cursor}

    exchange.looks_at(result("old-cursor", 1))
    today = result("new-cursor", 2)

    message = exchange.miss([today], volatile=["$..cursor"])

    assert [value for value in [today["id"], "old-cursor", "new-cursor"] if value in message] == []
    assert pasted(message) == {"volatile": ["$..cursor", "$..count"]}


def test_a_line_pasted_beside_a_marker_adds_to_it(project, model, agent):
    model.queue(Call("look"), "Seen")
    results = iter([{"a": 1, "b": 1}, {"a": 2, "b": 2}])

    def look() -> dict:
        return next(results)

    @pytest.mark.aitest(volatile=["$.a"])
    @pytest.mark.aitest(volatile=["$.b"])
    def test_it(aitest_run):
        assert aitest_run(agent(tools=[look]), "Go")

    project.run("record", test_it)
    project.run("replay", test_it)


def test_a_value_at_a_path_is_rebound(exchange):
    replies = [Call("look"), lambda body: Call("look", {"after": last_json(body)["next"]}), "Done"]
    exchange.record(replies, [{"next": "abc"}, "end"])

    result = exchange.replay([{"next": "xyz"}, "end"], volatile=["$.next"])

    assert result.all_tool_calls[1].arguments == {"after": "xyz"}


@pytest.mark.parametrize(
    ("then", "today", "cause"),
    [
        ([{"n": 1}], [{"n": 1}, {"n": 1}], "state that outlived the recording"),
        ({"id": 1}, {"id": 2}, "state that outlived the recording"),
        ("Made it", "It already exists", "state that outlived the recording"),
        ({"on": "2020-01-01"}, {"on": TODAY}, "today's date"),
        ("Due 2020-01-08", "Due 2020-01-09", "today's date"),
        ({"day": "Monday"}, {"day": "Tuesday"}, "today's date"),
    ],
)
def test_state_and_todays_date_are_named(exchange, then, today, cause):
    exchange.looks_at(then)

    assert cause in exchange.miss([today])


def test_a_servers_rules_apply_to_its_own_results(project, model, agent, puppet, monkeypatch):
    about = {"variables": ["SHELF"]}
    model.queue([Call("near_about", about), Call("far_about", about)], "Done")

    def asking(mode, *rules):
        monkeypatch.setenv("SHELF", mode)
        servers = [
            puppet({"name": name} | own) for name, own in zip(["near", "far"], rules, strict=True)
        ]
        return project.ask(mode, agent(mcp_servers=servers))

    rules = {"volatile": ["$.pid", "$.env"]}
    asking("record", {}, {})

    assert asking("replay", rules, rules)
    with pytest.raises(ReplayError, match="far_about"):
        asking("replay", rules, {})


@pytest.mark.parametrize("options", [{"unordered": ["labels"]}, {"volatile": ["$.a[?(@.b)]"]}])
def test_a_bad_path_is_refused(exchange, options):
    with pytest.raises(ConfigError, match="is not a JSON path"):
        exchange.run("live", [], **options)


def test_a_long_unordered_list_is_matched(exchange):
    def rows(order):
        return json.dumps([{"id": str(uuid.uuid4()), "n": n} for n in range(5000)][::order])

    exchange.looks_at(rows(1))

    assert exchange.replay([rows(-1)], unordered=["$"])


def test_a_large_object_with_ids_for_keys_is_matched(exchange):
    def by_id():
        return json.dumps({str(uuid.uuid4()): n for n in range(5000)}, sort_keys=True)

    exchange.looks_at(by_id())

    assert exchange.replay([by_id()])
