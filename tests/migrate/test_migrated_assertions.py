"""Each type of assertion, where it holds and where it does not. One suite has them all."""

import pytest

from support.migrate.workshop import (
    BANK,
    COMMAND,
    KV,
    Workshop,
    check,
    doing,
    obey,
    session,
    step,
    suite_of,
)
from support.vendors import LightChat, Raw

CLI = {"name": "store", "type": "cli", "command": f"{COMMAND} kv", "tool_prefix": "store"}
CLI |= {"disable_help_auto_discovery": True}

STORE = doing(("set", {"key": "tea", "value": "5"}), ("get", {"key": "tea"}), say="It is 5 cups.")
PAY = doing(("deposit", {"account": "savings", "amount": 5.0, "memo": {"tags": ["a", 1]}}))
TAG = doing(("tag", {"tags": ["red", "big"]}))
BALANCE = doing(("get_balance", {"account": "checking"}))
SUM = doing(("store_execute", {"args": "calculate 6*7"}))
MISS = doing(("store_execute", {"args": "get nothing"}))

SET, DELETE = check("tool_called", tool="set"), check("tool_called", tool="delete")


def differing(prompt, kind, key, right, wrong, **keys):
    return [(prompt, check(kind, **{key: value}, **keys)) for value in (right, wrong)]


def on_prompts(kind, right, wrong):
    return [(right, check(kind)), (wrong, check(kind))]


# Each has a prompt and an assertion that holds, and then a pair that does not.
CASES = {
    "called": differing(STORE, "tool_called", "tool", "set", "delete"),
    "not called": differing(STORE, "tool_not_called", "tool", "never_offered", "get"),
    "count": differing(STORE, "tool_call_count", "count", 1, 0, tool="set"),
    "count of all": differing(STORE, "tool_call_count", "count", 2, 1),
    "order": differing(STORE, "tool_call_order", "sequence", ["set", "get"], ["get", "set"]),
    "text param": differing(
        STORE, "tool_param_equals", "params", {"key": "tea"}, {"key": "te"}, tool="set"
    ),
    "number for text": differing(
        STORE, "tool_param_equals", "params", {"value": 5}, {"value": 6}, tool="set"
    ),
    "text for number": differing(
        PAY, "tool_param_equals", "params", {"amount": "5"}, {"sum": "5"}, tool="deposit"
    ),
    "nested param": differing(
        PAY,
        "tool_param_equals",
        "params",
        {"memo.tags": "[a, 1]"},
        {"memo.tags": "a"},
        tool="deposit",
    ),
    "param pattern": differing(
        STORE, "tool_param_matches_regex", "params", {"key": r"^t\w"}, {"key": r"\d"}, tool="set"
    ),
    "pattern in a list": differing(
        TAG, "tool_param_matches_regex", "params", {"tags": "red"}, {"tags": "blue"}, tool="tag"
    ),
    "nested pattern": differing(
        PAY,
        "tool_param_matches_regex",
        "params",
        {"memo.tags": "a"},
        {"memo.tags": "b"},
        tool="deposit",
    ),
    "result": differing(
        BALANCE, "tool_result_matches_json", "value", 1500, 15, tool="get_balance", path="$.balance"
    ),
    "result path": differing(
        BALANCE,
        "tool_result_matches_json",
        "path",
        "$['account']",
        "$.account[0]",
        tool="get_balance",
        value="checking",
    ),
    "contains": differing(STORE, "output_contains", "value", "5 cups", "5 Cups"),
    "lacks": differing(STORE, "output_not_contains", "value", "mugs", "cups"),
    "matches": differing(STORE, "output_regex", "pattern", r"(?i)\d{1,2} CUPS", r"^\d"),
    "end": differing("It is 5\n", "output_regex", "pattern", r"5[$\n]\z", "5$"),
    "end of a line": differing("5 $\n", "output_regex", "pattern", r"(?m)\$$", r"(?m)5$"),
    "tokens": differing(STORE, "max_tokens", "value", 200, 199),
    "latency": differing(doing(("slow", {"ms": 5})), "max_latency_ms", "value", 600_000, 1),
    "errors": on_prompts("no_error_messages", STORE, doing(("fail", {"message": "No."}))),
    "hallucination": on_prompts("no_hallucinated_tools", STORE, doing(("teleport", {}))),
    "clarification": on_prompts("no_clarification_questions", "Booked.", "Shall I book it?"),
    "rate limit": on_prompts("no_rate_limit_errors", "calm", "busy"),
    "exit code": differing(SUM, "cli_exit_code_equals", "value", "0", "1", tool="store_execute"),
    "expected code": differing(MISS, "cli_exit_code_equals", "expected", 1, 0),
    "no command": on_prompts("cli_exit_code_equals", SUM, STORE),
    "stdout": differing(SUM, "cli_stdout_contains", "value", "42", "4."),
    "stdout pattern": differing(SUM, "cli_stdout_regex", "pattern", r"4\d", r"5\d"),
    "stderr": differing(MISS, "cli_stderr_contains", "value", "nothing", "something"),
    "any": [(STORE, {"anyOf": [DELETE, SET]}), (STORE, {"anyOf": [DELETE, {"not": SET}]})],
    "all": [(STORE, {"allOf": [SET, {"not": DELETE}]}), (STORE, {"allOf": [SET, DELETE]})],
}


def negated(name):
    """Within `not`, some types are written in another way."""
    right, wrong = CASES[name]
    return [(prompt, {"not": assertion}) for prompt, assertion in (wrong, right)]


ALL = CASES | {f"inverse {name}": negated(name) for name in CASES}
# Forbidden text is sought in the tools' results too. Wanted text must be in the reply.
ALL["lacks in a result"] = differing(BALANCE, "output_not_contains", "value", "3000", "1500")
ALL["matches no result"] = [
    (BALANCE, {"not": {"anyOf": [check("output_regex", pattern=pattern)]}})
    for pattern in ("30+", "150+")
]
ALL["is in the reply"] = [
    (BALANCE, {"not": check("output_not_contains", value=value)}) for value in ("Done", "1500")
]
ASSERTIONS = {name: pairs[0][1] for name, pairs in ALL.items()}
ASSERTIONS["count of none"] = check("tool_call_count", count=0)


class Moods:
    """Answers every other "busy" with a 429."""

    was_refused = False

    def __call__(self, body):
        if body["messages"][-1]["content"] == "busy":
            self.was_refused = not self.was_refused
            if self.was_refused:
                return Raw(429, {"error": {"message": "slow down"}}, {"retry-after-ms": "1"})
        return obey(body)


def class_of(name):
    return "Test" + name.title().replace(" ", "")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, clean_environment):
    sessions = []
    for name, (right, wrong) in ALL.items():
        sessions.append(session(name, step("holds", *right), step("does not", *wrong)))
    outage = [step(name, "down", assertion) for name, assertion in ASSERTIONS.items()]
    with LightChat(respond=Moods()) as model:
        workshop = Workshop(tmp_path_factory.mktemp("assertions"), model)
        suite = suite_of(*sessions, session("outage", *outage), servers=[KV, BANK, CLI])
        assert "Everything was carried over." in workshop.migrate(suite)
        return workshop.pytest("--tb=no")


@pytest.mark.parametrize("name", ALL)
def test_it_passes_where_it_holds_and_fails_where_it_does_not(outcomes, name):
    assert outcomes[f"{class_of(name)}::test_holds"].kind == "passed"
    failed = outcomes[f"{class_of(name)}::test_does_not"]
    assert failed.kind == "failure"
    assert failed.message.startswith(("assert", "AssertionError"))


def test_none_passes_when_the_model_never_answered(outcomes):
    outage = {name: end.kind for name, end in outcomes.items() if name.startswith("TestOutage")}
    assert len(outage) == len(ASSERTIONS)
    assert [name for name, kind in outage.items() if kind != "failure"] == []


UNTRANSLATABLE = [
    (check("output_rhymes"), 'type "output_rhymes" is unknown'),
    (check("tool_not_called"), "has no tool"),
    (check("output_not_contains", value=""), "has no value"),
    (check("tool_call_order", sequence=[]), "has no sequence"),
    (check("tool_param_equals", tool="set"), "has no params"),
    (check("tool_param_equals", tool="set", params={"a": {"b": 1}}), "has no params"),
    (check("max_tokens", value="lots"), "no whole number as value"),
    (check("output_regex", pattern="(Hi"), '"(Hi" is not valid'),
    (check("output_regex", pattern="[[:alpha:]]"), "means something else in Python"),
    (check("output_regex", pattern=r"\pL"), "means something else in Python"),
    (check("output_regex", pattern="H{,2}"), "means something else in Python"),
    (check("tool_param_equals", tool="set", params={"a": 1, "b": []}), "has no params"),
    (check("output_regex", pattern="x|(?i)hi"), "means something else in Python"),
    (check("tool_result_matches_json", tool="a", path="$..b", value=1), '"$..b" is more than'),
    (check("output_not_contains", value="{{faker 'Name.name'}}"), 'starts with "faker"'),
    (check("output_contains", value="Hi", ignore_case=True), 'key "ignore_case" is unknown'),
    ({"anyOf": [check("output_contains", value="Hi"), check("odd")]}, '"odd" is unknown'),
    ({"not": check("stranger")}, '"stranger" is unknown'),
    ({"allOf": []}, "has no type"),
    ("no_error_messages", "has no type"),
]


def test_one_that_cannot_be_carried_over_is_listed_and_fails_its_test(workshop):
    holds = check("output_contains", value="Hi")
    tests = [step("case", "Hi", holds, assertion) for assertion, _ in UNTRANSLATABLE]
    tests.append({"name": "misspelt", "prompt": "Hi", "asertions": [holds]})
    tests.append(step("extractor", "Hi", holds, extractors=[{"type": "xpath"}]))
    tests.append(step("no prompt", " ", holds))
    problems = [problem for _, problem in UNTRANSLATABLE]
    problems += ['Did you mean "assertions"?', "extractor has no variable_name", "has no prompt"]

    printed = workshop.migrate(suite_of(session("all", *tests)))

    notes = printed.partition("Not carried over:\n")[2].splitlines()
    for note, outcome, problem in zip(notes, workshop.pytest().values(), problems, strict=True):
        assert problem in note
        assert outcome.kind == "failure"
        assert outcome.message == f"Failed: Not carried over from {note.strip()}"


def test_a_run_is_given_the_time_to_break_a_long_limit(workshop):
    slow = doing(("slow", {"ms": 50}))
    limits = [check("max_latency_ms", value=value) for value in (90_000, "{{limit}}")]
    tests = [step("slow", slow, limit, check("no_error_messages")) for limit in limits]
    workshop.migrate(suite_of(session("s", *tests), servers=[KV], variables={"limit": 90_000}))

    assert len(workshop.passes("--aitest-timeout=1")) == 2


def test_a_run_that_is_cut_short_does_not_pass_for_restraint(workshop):
    slow = step("slow", doing(("slow", {"ms": 60_000})), check("tool_not_called", tool="delete"))
    workshop.migrate(suite_of(session("s", slow), servers=[KV]))

    (outcome,) = workshop.pytest("--aitest-timeout=300").values()

    assert outcome.kind == "failure"
    assert outcome.message.startswith("AssertionError")


def test_a_question_counts_as_an_error_at_the_default_level(workshop):
    no_errors = check("no_error_messages")
    tests = [step("acts", "Booked.", no_errors), step("asks", "Shall I book it?", no_errors)]
    agent = {"clarification_detection": {"enabled": True, "judge_provider": "$self"}}
    workshop.migrate(suite_of(session("trip", *tests), agent=agent))

    assert [end.kind for end in workshop.pytest().values()] == ["passed", "failure"]


def test_a_test_without_assertions_needs_its_run_to_succeed(workshop):
    workshop.migrate(suite_of(session("bare", step("up", "Hi"), step("down", "down"))))

    assert [end.kind for end in workshop.pytest().values()] == ["passed", "failure"]


def test_an_agent_that_detects_clarification_is_judged_once_by_its_judge(workshop):
    never_asks = check("no_clarification_questions")
    tests = [step("acts", "Booked.", never_asks), step("asks", "Shall I book it?", never_asks)]
    detection = {"enabled": True, "level": "info", "judge_provider": "critic"}
    suite = suite_of(session("trip", *tests), agent={"clarification_detection": detection})
    suite["providers"].append(suite["providers"][0] | {"name": "critic", "model": "gpt-4.1"})
    workshop.migrate(suite)

    assert [end.kind for end in workshop.pytest().values()] == ["passed", "failure"]
    assert [sent.body["model"] for sent in workshop.model.requests] == ["gpt-4o", "gpt-4.1"] * 2
