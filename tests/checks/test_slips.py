"""Each known way to write a wrong green test is red, or warns and is red when strict."""

import itertools
import json
import textwrap

from support.paths import TESTS
from support.providers.hosts import error
from support.vendors import Call, Hang, LightChat, Reply

BRACKETS = "checks nothing until it is called"
OUTAGE = "passed without asking how the run ended"
HOLDS_FALSE = "that holds False"
BELOW = "subagents=True"
CUT_SHORT = "was cut short (max_turns)"
TYPO = 'no tool named "delte". Did you mean "delete"?'
TONE = "[ScoringDimension('tone', 'Kind')]"

RED = {
    "assert r.no_errors": BRACKETS,
    "assert r.tool_was_called": BRACKETS,
    "assert r.tool_call_count != 0": BRACKETS,
    "r.no_errors": BRACKETS,
    "expect(r).no_errors": BRACKETS,
    "assert expect(r).called('look').succeeded": BRACKETS,
    "run.trials(scripted(), 'Go', n=1).require": BRACKETS,
    "assert run.trials(scripted(), 'Go', n=1).pass_hat": BRACKETS,
    "assert Judge(Script([NO])).score": BRACKETS,
    "run.trials(scripted(), 'Go', n=1, check=lambda r: r.no_errors)": "returned a function",
    "assert expect(r)": "checks nothing by itself",
    "expect(r)": "checks nothing by itself",
    "run.trials(scripted(), 'Go', n=1, check=expect)": "checks nothing by itself",
    "assert run.conversation(scripted())": "neither true nor false",
    f"LLMScore(Script([SCORES])).async_score('Hi', {TONE})": "never awaited",
    f"assert LLMScore(Script([SCORES])).async_score('Hi', {TONE})": "never awaited",
    "optimize_instruction('Be', r, 'Pays', model=Script([]))": "never awaited",
    "run.async_(scripted(), 'Go')": "never awaited",
    "run.trials(scripted(), 'Go', n=1, check=lambda r: (True, False))": HOLDS_FALSE,
    "run.trials(scripted(), 'Go', n=1, check=lambda r: {'a': [False]})": HOLDS_FALSE,
    "run.trials(scripted(), 'Go', n=1, check=lambda r: [Judge(Script([NO]))(r, 'x')])": HOLDS_FALSE,
    "run.trials(scripted(), 'Go', n=1, check=lambda r: map(bool, [0]))": "returned a generator",
    "expect(r).tool_returned('look', lambda text: (text == 'x', 'why'))": HOLDS_FALSE,
    "expect(run(hosted('dies'), 'Go')).never_called('delete')": OUTAGE,
    "expect(run(hosted('dies'), 'Go')).called('look')": OUTAGE,
    "assert 'secret' not in run(hosted('down'), 'Go').final_response": OUTAGE,
    "assert not run(hosted('down'), 'Go').all_tool_calls": OUTAGE,
    "assert not run(hosted('rejects'), 'Go').files_changed": OUTAGE,
    "assert not run(hosted('hangs'), 'Go', timeout_ms=200).files_changed": OUTAGE,
    "expect(run(delegating(hosted('down', name='helper')), 'Go')).succeeded()": OUTAGE,
    "chat = run.conversation(hosted('flaky-1'))\nchat.turn('a')\nassert chat.turn('b')": OUTAGE,
    "assert run.trials(hosted('flaky-2'), 'Go', n=4).pass_rate >= 0.9": "2 of 4 trials met",
    "assert run.trials(hosted('down'), 'Go', n=2).failed == 0": "2 of 2 trials met an outage",
    "assert run.trials(scripted(call('look')), 'Go', n=1).failed == 0": "or a harness error",
    "scripted().servers = [KV]": "Assign mcp_servers or cli_servers",
    "scripted().servers.append(KV)": "Use mcp_servers or cli_servers",
    "scripted().max_iterations = 1": "Assign max_turns",
    "scripted().settings = {}": "would do nothing",
    "scripted().system_promt = 'Be'": "Assign system_prompt",
    "KV.wait_for = Wait.ready()": "Assign wait",
    "KV.type = 'sse'": "Assign transport",
    "CLIServer('a', 'a').working_dir = '.'": "Assign cwd",
    "Provider('a').temprature = 0": "Assign temperature",
    "Judge().model = 'a'": "Assign provider",
    "LLMAssert().provider = 'a'": "Assign model",
    "expect(run(scripted(call('look', n=10**20), 'Ok'), 'Go')).called('look', n=10**20 + 5000)": (
        "n: expected 100000000000000005000, got 100000000000000000000"
    ),
    "Fault.returns('look', lambda text: text)": "use Fault.rewrite",
    "Fault.returns('look', {'a': [len]})": "use Fault.rewrite",
    "run(scripted(), 'Go', faults=[Fault.rewrite('look', lambda _: None)])": "returned None",
    "Fault.timeout('look').times = 1": "Give it when you make the fault",
    "run.conversation(scripted()).max_turns = 1": "Give it to each turn",
    "run.call(replace(KV, scope='run'), 'list_keys')": "starts anew for each run",
    "run.call(KV, 'gte', key='a')": 'Did you mean "get"?',
}

WEAK = {
    "assert not r.tool_was_called('delte')": TYPO,
    "assert r.tool_call_count('delte') == 0": TYPO,
    "assert r.tool_was_called('delte', times=0)": TYPO,
    "assert not r.tool_calls_for('delte')": TYPO,
    "assert r.tool_call_arg('delte', 'n') is None": TYPO,
    "assert not r.tool_param_equals('delte', n=1)": TYPO,
    "assert not r.tool_call_order(['look', 'delte'])": TYPO,
    "expect(run(delegating(), 'Go')).never_called('delete')": BELOW,
    "expect(run(delegating(), 'Go')).called_only('helper')": BELOW,
    "assert not run(delegating(), 'Go').tool_was_called('delete')": BELOW,
    "assert run(delegating(), 'Go').tool_call_count('delete') == 0": BELOW,
    "assert run(delegating(scripted(call('x'), 'Ok', name='helper')), 'Go').no_errors()": BELOW,
    "expect(cut).never_called('delete')": CUT_SHORT,
    "expect(cut).called_exactly('look')": CUT_SHORT,
    "expect(cut).within(tool_calls=1)": CUT_SHORT,
    "assert not cut.tool_was_called('delete')": CUT_SHORT,
    "assert not cut.output_contains('secret')": CUT_SHORT,
    "assert 'secret' not in cut.final_response": CUT_SHORT,
    "assert 'delete' not in cut.tool_names_called": CUT_SHORT,
    "assert cut.tool_call_count('delete') == 0": CUT_SHORT,
    "expect(run(hosted('truncates'), 'Go')).never_called('delete')": "cut short (truncated)",
    "expect(run(scripted(), 'Go', budget=Budget(tool_calls=0))).never_called('delete')": "(budget)",
    "r.tool_was_called('delete')": "nothing looked at its answer",
    "r.any_of(False)": "nothing looked at its answer",
    "Judge(Script([NO]))(r, 'Pays')": "nothing looked at the judge's verdict",
    "print(LLMAssert(Script([NO]))('Hi', 'Pays').reasoning)": "nothing looked at the judge",
    f"LLMScore(Script([SCORES]))('Hi', {TONE})": "nothing looked at the scores",
    "run.trials(scripted(), 'Go', n=1, check=lambda r: False)": "nothing looked at the trials",
    "run.call(KV, 'get', key='missing')": "nothing looked at the failed call to get",
    (
        "def check(r):\n    if r.tool_was_called('delete'):\n        return True\n"
        "run.trials(scripted(), 'Go', n=1, check=check).require(1)"
    ): "got False and returned None",
    "run.trials(scripted(), 'Go', n=1, check=lambda r: re.search('x', '')).require(1)": "bool()",
    "assert run(scripted(call('picky'), 'Ok'), 'Go')": "an assertion failed inside a tool",
    "assert run(hosted('fine'), 'Go').cost_usd < 0.01": "cost_usd read as 0",
    "assert run(hosted('uncounted'), 'Go').tokens_used < 5": "reported no usage",
    "assert run(hosted('uncounted'), 'Go').token_usage['prompt'] < 5": "reported no usage",
    (
        "detection = ClarificationDetection(level=ClarificationLevel.ERROR)\n"
        "assert run(scripted(clarification_detection=detection), 'Go')"
    ): "without enabled=True",
    "expect(run(scripted(policy=Policy(['look'])), 'Go')).never_called('delete')": "cut short",
    "assert not cut.files_changed": CUT_SHORT,
    "assert 'look' not in r.all_tool_calls": "never equals a name",
    "run.trials(scripted(), 'Go', n=1, check=lambda r: 0.1).require(1)": "returned a score",
    (
        "def check(r):\n    return re.search('Bye', r.final_response)\n"
        "run.trials(scripted(), 'Go', n=1, check=check).require(1)"
    ): "return False",
    (
        "with ThreadPoolExecutor() as pool:\n    pool.submit(lambda: expect(r).called('delete'))"
    ): "in another thread or task",
    (
        "with ThreadPoolExecutor() as pool:\n    pool.submit(run, scripted(call('look')), 'Go')"
    ): "in another thread or task",
    "assert run(scripted(), 'Go', faults=[Fault.rewrite('look', str)])": "changed nothing",
    "run.call(KV, 'list_keys')\nrun.trials(scripted(), 'Go', n=1).require(1)": "server of its own",
    "assert not r.asked_for_clarification": "detection is off",
    "assert r.clarification_count == 0": "detection is off",
    "agent = scripted()\nagent.temperature = 0\nassert run(agent, 'Go')": "does nothing",
}

SOUND = [
    "with pytest.raises(AssertionError):\n    expect(r).called('delete')",
    "hasattr(r, 'no_errors')",
    "mock.create_autospec(AgentResult, instance=True).tool_was_called('a')",
    (
        "@dataclass\nclass Mine(Agent):\n    team: str = 'a'\n"
        "assert replace(Mine(Script([]), servers=[KV]), mcp_servers=[], max_turns=2).servers == []"
    ),
    (
        "helper = Agent(Script([]), name='helper', tools=[delete])\n"
        "result = run(Agent(Script(['No']), subagents=[helper]), 'Go')\n"
        "expect(result, subagents=True).never_called('delete')"
    ),
    ("warnings.simplefilter('ignore', WeakCheckWarning)\nassert not r.tool_was_called('delte')"),
    "assert r.no_errors() and expect(r).called('look') and not r.tool_was_called('delete')",
    "check = r.no_errors\nassert check() and check == r.no_errors",
    "run.trials(scripted(), 'Go', n=1, check=lambda r: (True, r.success)).require(1)",
    (
        "def check(r):\n    assert not r.tool_was_called('delete')\n"
        "run.trials(scripted(), 'Go', n=1, check=check).require(1)"
    ),
    "expect(run(hosted('dies'), 'Go')).never_called('delete').stopped('model_error')",
    "assert not run(hosted('down'), 'Go').success",
    "assert '503' in run(hosted('down'), 'Go').error",
    "expect(run(delegating(hosted('down', name='helper')), 'Go')).tool_failed('helper')",
    "trials = run.trials(hosted('flaky-3'), 'Go', n=2)\nassert trials.errors == trials.passed",
    "expect(run(scripted(), 'Go', faults=[Fault.model(503)])).stopped('model_error')",
    "expect(run(delegating(), 'Go'), subagents=False).never_called('delete')",
    "expect(run(delegating(), 'Go'), subagents=True).called_exactly('helper', 'delete')",
    "expect(cut).never_called('delete').stopped('max_turns')",
    "assert not cut.tool_was_called('delete') and cut.stop_reason == 'max_turns'",
    "result = run(hosted('fine'), 'Go')\nassert result.cost_usd == 0 and not result.cost_known",
    "assert not Judge(Script([NO]))(r, 'Pays')",
    f"assert_score(LLMScore(Script([SCORES]))('Hi', {TONE}), min_total=1)",
    f"assert asyncio.run(LLMScore(Script([SCORES])).async_score('Hi', {TONE})).total == 1",
    "assert not run.call(KV, 'get', key='missing')",
    (
        "agent = Agent(Script([]), servers=[KV], settings={'max_iterations': 3})\n"
        "agent.label = 'mine'\n"
        "assert agent.servers == [KV]\n"
        "assert agent.max_iterations == agent.settings['max_iterations'] == 3\n"
        "assert replace(agent, mcp_servers=[], max_turns=4).servers == []\n"
        "assert (KV.type, KV.wait_for) == ('stdio', KV.wait)\n"
        "assert CLIServer('a', cwd='b').working_dir == 'b'"
    ),
]

KEEP_EACH_TESTS_END = """
    import collections, json

    ends = collections.defaultdict(lambda: {"failure": "", "warnings": ""})

    def pytest_runtest_logreport(report):
        ends[report.nodeid]["failure"] += report.longreprtext

    def pytest_warning_recorded(warning_message, nodeid):
        warning = warning_message.message
        ends[nodeid]["warnings"] += f"{type(warning).__name__}: {warning}"

    def pytest_sessionfinish():
        with open("ends.json", "w") as file:
            json.dump(ends, file)
"""


def stand_in():
    """Every second request to a flaky model fails, beginning with the first."""
    turns = {}

    def respond(body):
        model, is_first = body["model"], len(body["messages"]) == 1
        if model.startswith("flaky"):
            model = next(turns.setdefault(model, itertools.cycle(["down", "fine"])))
        return {
            "down": error(503, "Overloaded"),
            "dies": Call("look") if is_first else error(503, "Overloaded"),
            "rejects": error(400, "Too long"),
            "hangs": Hang(),
            "truncates": Reply("I will", finish="length"),
            "uncounted": Reply("Hi", edit=lambda reply: reply.pop("usage")),
            "fine": "Hi",
        }[model]

    return LightChat(respond=respond)


def ends_of(suite, bodies, *flags):
    source = (TESTS / "checks/samples/careless.py").read_text(encoding="utf-8")
    for number, body in enumerate(bodies):
        source += f"\n\ndef test_{number}(run, r, cut):\n{textwrap.indent(body, '    ')}\n"
    suite.write(source, prelude=False)
    suite.write(KEEP_EACH_TESTS_END, "conftest.py")
    suite.run("--tb=line", *flags)
    ends = json.loads((suite.path / "ends.json").read_text())
    return {body: ends[f"test_it.py::test_{number}"] for number, body in enumerate(bodies)}


def test_each_slip_is_red_or_warns_and_sound_tests_are_green(suite, serve, monkeypatch):
    monkeypatch.setenv("STAND_IN", serve(stand_in()).base_url)
    quiet = {"failure": "", "warnings": ""}

    usual = ends_of(suite, [*RED, *WEAK, *SOUND])
    strict = ends_of(suite, [*WEAK, *SOUND], "--aitest-strict")

    wrong = [
        (body, usual[body]) for body, said in RED.items() if said not in usual[body]["failure"]
    ]
    for body, said in WEAK.items():
        failure, warnings = usual[body].values()
        if failure or not warnings.startswith("WeakCheckWarning") or said not in warnings:
            wrong.append((body, usual[body]))
        if said not in strict[body]["failure"] or strict[body]["warnings"]:
            wrong.append((body, strict[body]))
    wrong += [
        (body, ends[body]) for ends in (usual, strict) for body in SOUND if ends[body] != quiet
    ]
    assert not wrong, "\n".join(map(str, wrong))
