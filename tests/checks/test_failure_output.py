"""What pytest prints when a check fails."""

import pytest

AGENT = """
def lend(book: str, days: int) -> str:
    return "lent"

@pytest.fixture
def result(aitest_run):
    script = Script([call("lend", book="Emma", days=7), "It is yours."])
    return aitest_run(Agent(script, name="librarian", tools=[lend]), "Lend me Emma")

def test_it(result):
"""


@pytest.fixture
def output(suite):
    def run(*lines):
        suite.write(AGENT + "".join(f"    {line}\n" for line in lines))
        outcome = suite.run("--aitest-json=report.json", "-rN")
        outcome.assert_outcomes(failed=1)
        return outcome.stdout

    return run


def test_expect_fails_at_the_users_line_with_one_transcript(output, suite):
    printed = output("expect(result).succeeded()", 'expect(result).called("lend", days=8)')
    printed.fnmatch_lines(
        [
            '>*expect(result).called("lend", days=8)',
            "E*AssertionError: expected a call to lend(days=8)",
            "E*days: expected 8, got 7",
            "E*user   Lend me Emma",
            "test_it.py:12: AssertionError",
        ]
    )
    printed.no_fnmatch_line("*pytest_aitest/*")
    assert printed.str().count("user   Lend me Emma") == 1
    checks = suite.report()["tests"][0]["assertions"]
    assert [(check["type"], check["passed"]) for check in checks] == [
        ("succeeded", True),
        ("called", False),
    ]


def test_a_failed_test_explains_the_predicates_that_it_asked(output):
    printed = output(
        'assert result.tool_was_called("lend")',
        'assert result.tool_called("lned") or result.tool_param_equals("lend", book="emma")',
    )
    printed.fnmatch_lines(
        [
            "*- aitest -*",
            "true: a call to lend",
            "false: a call to lned",
            '*Did you mean "lend"?*',
            'false: a call to lend(book="emma")',
            '  nearest: call 1, lend(book="Emma", days=7)',
            '    book: expected "emma", got "Emma"',
            "librarian (script) · done · 2 replies*",
            '  1 ok   lend(book="Emma", days=7) → lent',
        ]
    )


def test_a_count_of_a_misspelt_tool_gets_a_suggestion(output):
    output('assert result.tool_call_count("lned") == 1').fnmatch_lines(['*Did you mean "lend"?*'])


def test_a_plain_assert_gets_the_transcript_too(output):
    printed = output('assert "Ulysses" in result.final_response')
    printed.fnmatch_lines(["*- aitest -*", "  user   Lend me Emma", "  agent  It is yours."])
