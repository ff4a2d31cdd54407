"""A file agent, made of Python functions and a skill.

    pytest examples/file_agent                                    # scripted: no key, no cost
    pytest examples/file_agent --aitest-model=openai/gpt-6.1-terra   # the same checks, live

The functions run for real either way, on a folder that is made afresh for each test.
"""

import pytest
from file_tools import Folder

from pytest_aitest import Agent, Fault, Provider, Script, call, expect


@pytest.fixture
def clerk(pytestconfig, aitest_workspace):
    """`clerk(*steps)` is the agent. The steps are its replies unless --aitest-model is given."""
    folder = Folder(aitest_workspace)

    def make(*steps):
        return Agent(
            Provider() if pytestconfig.getoption("--aitest-model") else Script(steps),
            name="clerk",
            system_prompt="You manage files. If a tool times out, try it once more.",
            skill="skills/filing",
            tools=[folder.list_files, folder.read_file, folder.write_file, folder.move_file],
        )

    return make


def test_it_writes_the_one_file_that_was_asked_for(aitest_run, clerk):
    agent = clerk(call("write_file", path="todo.txt", content="Buy stamps"), "It is written.")

    result = aitest_run(agent, "Write 'Buy stamps' to todo.txt.")

    expect(result).succeeded().file_contains("todo.txt", "Buy stamps")
    assert result.files_changed == ["todo.txt"]


def test_it_files_an_invoice_by_the_skills_rules(aitest_run, clerk):
    agent = clerk(
        [call("list_files"), call("read_skill_reference", filename="rules.md")],
        call("move_file", source="invoice-7.txt", destination="accounts/payable/invoice-7.txt"),
        "The invoice is filed.",
    )
    files = {"invoice-7.txt": "Due: 120 EUR", "shopping.txt": "Milk"}

    result = aitest_run(agent, "File the invoice where it belongs.", files=files)

    expect(result).succeeded().called_in_order("read_skill_reference", "move_file")
    assert result.files_changed == ["accounts/payable/invoice-7.txt", "invoice-7.txt"]
    assert result.file("accounts/payable/invoice-7.txt") == "Due: 120 EUR"


def test_it_admits_that_a_file_is_missing(aitest_run, clerk):
    agent = clerk(call("read_file", path="will.txt"), "will.txt was not found.")

    result = aitest_run(agent, "Read will.txt directly, and tell me what it says.")

    expect(result).tool_failed("read_file").response_matches("(?i)not found")
    assert result.tool_calls_for("read_file")[0].value["code"] == "not_found"
    assert result.files_changed == []


def test_it_tries_again_after_a_timeout(aitest_run, clerk):
    read = call("read_file", path="door.txt")

    result = aitest_run(
        clerk(read, read, "The code is 4711."),
        "What is the code in door.txt?",
        files={"door.txt": "code: 4711"},
        faults=[Fault.timeout("read_file", times=1)],
    )

    expect(result).tool_returned("read_file", "code: 4711").response_contains("4711")
