"""The example's issue tracker, through its first replay and a month of changes."""

import shutil
import subprocess

import pytest

from support.replay.tracker import EXAMPLE, respond

TASKS = ["Open '{}'", "Open '{}' and show it", "Open '{}', show it and close it"]
PROMPTS = [TASKS[n % 3].format(f"job {n}") for n in range(15)] + ["Open 'late', list the overdue"]
HEAD = """
TRACKER = MCPServer([sys.executable, "tracker.py"], unordered=["$..labels"], scope="session")
MODEL = Provider("openai/gpt-5-mini", api_base={url!r}, api_key="none")
AGENT = Agent(MODEL, mcp_servers=[TRACKER])
"""
TEST = """
def test_{number:02}(aitest_run):
    expect(aitest_run(AGENT, {prompt!r})).succeeded().no_errors()
"""
NEW_TOOL = '''
@server.tool()
def count() -> int:
    """Count the tickets."""
    return len(tickets)


if __name__'''


def test_the_example_records_and_then_replays_ten_times(suite, model, monkeypatch):
    shutil.copytree(EXAMPLE, suite.path, dirs_exist_ok=True, ignore=lambda *_: ["cassettes"])
    provider = f"Provider('openai/gpt-5-mini', api_base={model.base_url!r}, api_key='none')"
    suite.write(f"@pytest.fixture\ndef provider(): return {provider}", "conftest.py")
    model.respond = respond
    assert "volatile" not in (EXAMPLE / "test_tracker.py").read_text()
    suite.run("--aitest-mode=record").assert_outcomes(passed=2)

    for seed in range(10):
        monkeypatch.setenv("PYTHONHASHSEED", str(seed))
        suite.run("--aitest-mode=replay", "--aitest-strict").assert_outcomes(passed=2)

    assert len(model.requests) == 4


class Repository:
    def __init__(self, suite, model):
        self.suite, self.model = suite, model
        model.respond = respond
        shutil.copy(EXAMPLE / "tracker.py", suite.path)
        tests = (TEST.format(number=n, prompt=prompt) for n, prompt in enumerate(PROMPTS))
        suite.write(HEAD.format(url=model.base_url) + "".join(tests))
        suite.write("__pycache__\nstd*\n", ".gitignore")
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = [
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.com",
            "-c",
            "commit.gpgsign=no",
        ]
        command = ["git", *settings, *arguments]
        return subprocess.check_output(command, cwd=self.suite.path, text=True)

    def edit(self, name, old, new):
        path = self.suite.path / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def red(self, *flags):
        self.ran = self.suite.run("--aitest-mode=replay", "--tb=line", *flags)
        return self.ran.parseoutcomes().get("failed", 0)

    def commit(self, *flags):
        """Runs the tests. Gives the requests that it took, and the lines added and deleted."""
        before = len(self.model.requests)
        self.ran = self.suite.run(*flags or ["--aitest-mode=refresh"])
        assert self.ran.ret == pytest.ExitCode.OK
        self.git("add", "--all")
        changes = self.git("diff", "--cached", "--numstat", "--find-renames", "--", "cassettes")
        self.git("commit", "--allow-empty", "--message=Change")
        rows = [row.split("\t") for row in changes.splitlines()]
        added, deleted = (sum(int(row[column]) for row in rows) for column in range(2))
        return len(self.model.requests) - before, added, deleted


@pytest.fixture
def repository(suite, model):
    return Repository(suite, model)


def test_a_month_of_changes(repository):
    red, commit, edit = repository.red, repository.commit, repository.edit
    assert commit("--aitest-mode=record", "-n2")[0] == 48
    assert len(list(repository.suite.path.glob("cassettes/test_it/tools/*"))) == 1
    assert red() == 0
    assert commit("--aitest-mode=record") == (48, 0, 0)

    # Every model was shown the tool, so every cassette names the new list.
    edit("tracker.py", "that are past their due date", "that are late")
    assert red() == 16
    stale = "16 cassettes are stale: the description of `overdue` changed"
    command = "to record what has changed: pytest --aitest-mode=refresh"
    repository.ran.stdout.fnmatch_lines([stale, "  - List*due date.", "  + List*late.", command])
    assert red("--aitest-drift=warn") == 0
    assert commit() == (48, 16 + 1, 16 + 1)

    edit("tracker.py", "\nif __name__", NEW_TOOL)
    assert (red(), red("--aitest-drift=warn")) == (16, 0)
    assert commit() == (48, 16 + 2, 16 + 1)

    # A field in the results of close_ticket, which five tests call just before their last request.
    edit(
        "tracker.py",
        "tickets: dict",
        "class Closed(Ticket):\n    by: str = 'me'\n\n\ntickets: dict",
    )
    edit("tracker.py", 'Ticket:\n    """Close', 'Closed:\n    """Close')
    edit(
        "tracker.py",
        '"closed", now()\n    return ticket',
        '"closed", now()\n    return Closed(**dict(ticket))',
    )
    assert (red(), red("--aitest-drift=warn")) == (16, 5)
    requests, added, deleted = commit()
    assert requests == 5
    # In each of the five: the text, the new field, a comma, and up to three labels reordered.
    assert added <= 16 + 1 + 5 * 6
    assert deleted <= 16 + 1 + 5 * 5

    edit("test_it.py", "def test_02", "# It was test_02.\ndef test_renamed")
    assert red() == 1
    assert commit("--aitest-mode=refresh", "--aitest-prune") == (0, 1, 1)

    marker = "@pytest.mark.parametrize('size', 'SM')\n"
    edit("test_it.py", "def test_00(aitest_run)", marker + "def test_00(aitest_run, size)")
    assert red() == 2
    assert commit("--aitest-mode=refresh", "--aitest-prune")[0] == 0

    edit("test_it.py", "def test_01", "def gone")
    [cassette] = repository.suite.path.glob("cassettes/test_it/test_01-*")
    lines = len(cassette.read_text().splitlines())
    assert commit("--aitest-mode=replay", "--aitest-prune") == (0, 0, lines)
    repository.ran.assert_outcomes(passed=16)


def test_branches_merge_without_a_conflict_over_the_list_of_tools(repository):
    def add_test(file, number):
        head = HEAD.format(url=repository.model.base_url)
        repository.suite.write(head + TEST.format(number=number, prompt="Open 'new'"), file)

    repository.commit()
    repository.git("switch", "--create", "other")
    repository.edit(
        "test_it.py", "\ndef test_00", TEST.format(number=20, prompt="Open 'x'") + "\ndef test_00"
    )
    add_test("test_new.py", 21)
    repository.commit()
    repository.git("switch", "main")
    repository.edit("tracker.py", "Show one ticket", "Show a ticket")
    repository.commit()

    repository.git("merge", "--no-edit", "other")

    assert repository.red() == 2
    assert repository.commit()[0] == 4
    assert repository.red() == 0
