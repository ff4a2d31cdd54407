"""Sessions, agents, suites of several files, variables and extractors."""

import re
import tempfile

import pytest

from support.migrate.workshop import BANK, KV, MODEL, check, doing, session, step, suite_of

TWO_AGENTS = [{"name": "ann", "provider": "mock"}, {"name": "bob b", "provider": "mock"}]


def offered(workshop):
    tools = [sent.body.get("tools", []) for sent in workshop.model.requests]
    return [sorted(tool["function"]["name"] for tool in listed) for listed in tools]


def test_each_agent_in_turn_goes_through_every_session_with_a_history_of_its_own(workshop):
    first = session("Chat", step("one", "1 {{AGENT_NAME}}"), step("two", "2 {{PROVIDER_NAME}}"))
    second = session("Chat", step("three", "3"), step("four", "4", agent="bob b"))
    workshop.migrate(suite_of(first, second, agents=TWO_AGENTS))

    outcomes = workshop.pytest()

    assert workshop.conversations() == [
        ["1 ann"],
        ["1 ann", "2 mock"],
        ["3"],
        ["1 bob b"],
        ["1 bob b", "2 mock"],
        ["3"],
        ["3", "4"],
    ]
    not_passed = {name: end.kind for name, end in outcomes.items() if end.kind != "passed"}
    assert not_passed == {"TestChat2::test_four[ann]": "skipped"}


def test_a_server_keeps_its_state_from_session_to_session(workshop):
    store = step("store", doing(("set", {"key": "tea", "value": "green"})))
    fetch = step("fetch", doing(("get", {"key": "tea"})), check("no_error_messages"))
    workshop.migrate(suite_of(session("first", store), session("second", fetch), servers=[KV]))

    assert workshop.passes() == ["TestFirst::test_store", "TestSecond::test_fetch"]


def test_allowed_tools_narrow_from_the_server_to_the_session_to_the_test(workshop):
    narrow = session(
        "narrow",
        step("session's", "Hi"),
        step("own", "Hi", allowed_tools=["get", "delete"]),
        step("none", "Hi", allowed_tools=[]),
        allowed_tools=["get", "set"],
    )
    agent = {"servers": [{"name": "kv", "allowed_tools": ["get", "set", "delete"]}]}
    workshop.migrate(
        suite_of(session("wide", step("all", "Hi")), narrow, servers=[KV], agent=agent)
    )

    workshop.passes()

    assert offered(workshop) == [["delete", "get", "set"], ["get", "set"], ["get"], []]


def test_an_extracted_value_serves_the_rest_of_its_session_only(workshop):
    extractor = {"type": "jsonpath", "tool": "get_balance", "path": "$.balance"}
    look = step(
        "look",
        doing(("get_balance", {"account": "savings"}), say="You have 3000."),
        check("output_contains", value="have {{sum}}."),
        extractors=[extractor | {"variable_name": "sum"}],
    )
    tell = step("tell", "It is {{sum}}")
    sessions = [session("first", look, tell), session("second", tell)]
    workshop.migrate(suite_of(*sessions, servers=[BANK], variables={"sum": "unknown"}))

    workshop.passes()

    assert [said[-1] for said in workshop.conversations()[-2:]] == ["It is 3000", "It is unknown"]


def test_a_made_up_value_holds_for_one_session_of_one_agent(workshop):
    variables = {"file": "{{id}}.txt", "id": "{{randomValue type='HEXADECIMAL' length=16}}"}
    tests = [
        step("name", "{{file}}", check("output_regex", pattern=r"^[0-9a-f]{16}\.txt$")),
        step("again", "{{id}}.txt", check("output_contains", value="{{file}}")),
    ]
    agents = [agent | {"system_prompt": "{{file}}"} for agent in TWO_AGENTS]
    sessions = [session("a", *tests), session("b", *tests)]
    workshop.migrate(suite_of(*sessions, variables=variables, agents=agents))

    workshop.passes()

    names = [said[-1] for said in workshop.conversations()]
    assert names[::2] == names[1::2]
    assert len(set(names)) == 4
    assert [said[0] for said in workshop.conversations("system")] == names


def test_built_ins_helpers_and_the_environment_reach_the_model(workshop):
    skill = "---\nname: tea\ndescription: Brews.\n---\nBrew it."
    workshop.write(skill, "suites/skills/tea/SKILL.md")
    expected = {
        "{{TEST_DIR}}": re.escape(str(workshop.path.resolve() / "suites")),
        "{{TEMP_DIR}}": re.escape(tempfile.gettempdir()),
        "{{SESSION_NAME}} {{AGENT_NAME}} {{PROVIDER_NAME}}": "Tea time clerk mock",
        "{{CITY}}": "Oslo",
        "{{randomValue type='UUID'}}": "[0-9a-f-]{36}",
        "{{randomValue type='ALPHABETIC' length=4 uppercase=true}}": "[A-Z]{4}",
        "{{randomInt lower=7 upper=7}}": "7",
        "{{now}}": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|\+00:00)",
        "{{now format='yyyy/MM/dd' offset='-1 days'}}": r"\d{4}/\d\d/\d\d",
        "{{now format='epoch'}}": r"\d{13}",
        r"C:\{{CITY}} \{{CITY}}": re.escape(r"C:\Oslo {{CITY}}"),
    }
    variables = {f"v{number}": template for number, template in enumerate(expected)}
    prompts = [*expected, *("{{" + name + "}}" for name in variables)]
    prompts += ["{{#if v3}}{{faker 'Internet.email'}}{{else}}none{{/if}}", "{{RUN_ID}}"]
    agent = {
        "skill": {"path": "./skills/tea"},
        "system_prompt": "{{AGENT_NAME}} in {{SESSION_NAME}}, {{SKILL_DIR}}, {{RUN_ID}}",
    }
    tests = [step("say", prompt) for prompt in prompts]
    suite = suite_of(session("Tea time", *tests), variables=variables, agent=agent)
    printed = workshop.migrate(suite, "suites/tea.yaml")

    workshop.passes(CITY="Oslo")

    *said, email, run_id = workshop.conversations()[-1]
    for text, pattern in zip(said, [*expected.values()] * 2, strict=True):
        assert re.fullmatch(pattern, text)
    assert "@" in email
    folder = workshop.path.resolve() / "suites/skills/tea"
    system = f"Brew it.\n\nclerk in Tea time, {folder}, {run_id}"
    assert workshop.conversations("system")[-1] == [system]
    assert "environment variables: CITY, MODEL_URL\nEverything was carried over." in printed


def test_a_variable_that_cannot_be_made_fails_only_the_tests_that_use_it(workshop):
    variables = {"who": "{{faker 'Name.name'}}", "hi": "Hi {{who}}", "a": "{{b}}", "b": "{{a}}"}
    tests = [
        step("prompt", "{{hi}}"),
        step("assertion", "Hi", check("output_not_contains", value="{{who}}")),
        step("other", "{{fine}}"),
    ]
    printed = workshop.migrate(suite_of(session("s", *tests), variables=variables | {"fine": "1"}))

    assert 'starts with "faker"' in printed
    assert re.findall(r'variable "(\w+)" depends', printed) == ["hi", "a", "b"]
    assert [end.kind for end in workshop.pytest().values()] == ["failure", "failure", "passed"]


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (None, "suite suite environment"),
        ("test-only", "file environment file"),
        ("merge-test-priority", "file suite file"),
        ("merge_suite_priority", "suite suite file"),
    ],
)
def test_a_suite_runs_its_files_in_order_under_its_variable_policy(workshop, policy, said):
    own = {"both": "file", "own": "file"}
    tests = [session("s", step("t", "{{both}} {{shared}} {{own}}"))]
    workshop.write({"variables": own, "sessions": tests}, "suites/z/cases.yaml")
    workshop.write({"sessions": [session("t", step("t", "{{TEST_DIR}}"))]}, "a/cases.yaml")
    workshop.write({"sessions": [session("u", step("t", "last"))]}, "suites/basics.yaml")
    suite = {
        "name": "Nightly",
        "test_files": ["z/cases.yaml", "a/cases.yaml", "basics.yaml"],
        "providers": [MODEL],
        "agents": TWO_AGENTS[:1],
        "settings": {"variable_policy": policy},
        "variables": {"both": "suite", "shared": "suite"},
    }
    printed = workshop.migrate(suite, "suites/all.yaml")

    workshop.passes(shared="environment", own="environment")

    assert workshop.conversations() == [[said], [str(workshop.path.resolve() / "a")], ["last"]]
    assert ("variables do not count" in printed) is (policy is None)


def test_the_tests_move_together_with_their_suite(workshop):
    workshop.migrate(suite_of(session("s", step("t", "{{TEST_DIR}}"))), "suites/one.yaml")
    (workshop.path / "moved").mkdir()
    workshop.out.rename(workshop.path / "moved/out")
    workshop.out = workshop.path / "moved"

    workshop.passes()

    assert workshop.conversations() == [[str(workshop.path.resolve() / "moved/suites")]]


def test_delays_are_kept_except_in_a_dry_run(workshop):
    workshop.write(
        "import time\n\ntime.sleep = lambda seconds: print(seconds, file=open('slept', 'a'))\n",
        "conftest.py",
    )
    tests = [step("first", "Hi", start_delay="1m30s"), step("second", "Hi")]
    settings = {"test_delay": "500ms", "session_delay": "30s"}
    workshop.migrate(suite_of(session("s", *tests), settings=settings))

    workshop.pytest("--aitest-dry-run")
    workshop.passes()

    assert (workshop.path / "slept").read_text().split() == ["90", "0.5", "0.5", "30"]
