"""--aitest-prune deletes what no test owns, and nothing else."""

import pytest

PRUNE = ["--aitest-mode=replay", "--aitest-prune"]
CONFTEST = """
    def look() -> str: ...

    @pytest.fixture
    def ask(aitest_run):
        agent = Agent(Provider("openai/gpt-5-mini", api_base={url!r}, api_key="none"), tools=[look])
        return lambda: expect(aitest_run(agent, "Go")).matches_snapshot()
"""


def functions(*names):
    return "".join(f"def test_{name}(ask): ask()\n" for name in names)


def kept(suite):
    stored = [*suite.path.glob("**/cassettes/*/*.json"), *suite.path.glob("**/snapshots/*/*.json")]
    return sorted(path.name.partition("-")[0].removeprefix("test_") for path in stored)


@pytest.fixture
def shrunk(suite, model):
    """Of its four tests, one was taken out of its file, and one went with its file."""
    model.respond = lambda _: "Hello"
    suite.write(CONFTEST.format(url=model.base_url), "conftest.py")
    suite.write(functions("a", "b", "removed"))
    deleted = suite.write(functions("deleted"), "inner/test_other.py")
    suite.run("--aitest-mode=record", "--aitest-update-snapshots").assert_outcomes(passed=4)
    suite.write(functions("a", "b"))
    deleted.unlink()
    return suite


@pytest.mark.parametrize(
    "flags", [[], ["-k", "test_a"], ["-n2"]], ids=["all", "selection", "xdist"]
)
def test_files_that_no_test_owns_are_deleted(shrunk, flags):
    foreign = [
        shrunk.write('{"mine": true}', "cassettes/test_it/notes-0123abcd.json"),
        shrunk.write("interactions: []", "cassettes/test_gone/test_vcr.yaml"),
    ]

    ran = shrunk.run(*PRUNE, *flags)

    assert ran.ret == pytest.ExitCode.OK
    ran.stdout.fnmatch_lines(["pruned 5 files, which no test owns:"])
    assert kept(shrunk) == ["a", "a", "b", "b", "notes"]
    assert all(path.exists() for path in foreign)
    assert not (shrunk.path / "inner/cassettes/test_other").exists()
    shrunk.run(PRUNE[0]).assert_outcomes(passed=2)


@pytest.mark.parametrize(
    "start",
    [
        "pytestmark = pytest.mark.skip",
        "pytest.skip(allow_module_level=True)",
        "pytestmark = pytest.mark.parametrize('ask', [])",
    ],
    ids=["marked", "module", "no parameters"],
)
def test_skipped_tests_keep_theirs(shrunk, start):
    shrunk.write(f"{start}\n{functions('a', 'b')}")

    shrunk.run(*PRUNE)

    assert kept(shrunk)[:4] == ["a", "a", "b", "b"]


def test_a_file_that_was_not_collected_whole_keeps_its_own(shrunk):
    shrunk.run(*PRUNE, "test_it.py::test_a").assert_outcomes(passed=1)

    assert {"b", "removed"} <= set(kept(shrunk))


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("import nothing_at_all", []),
        ("import nothing_at_all", ["--continue-on-collection-errors"]),
        ("def test_red(): assert False", ["-x"]),
        ("def test_stop(): pytest.exit('stop')", []),
        ("def test_renamed(ask): ask()", []),
    ],
    ids=["collection error", "continued", "first failure", "exit", "missing cassette"],
)
def test_nothing_is_deleted_after_an_error_or_an_early_stop(shrunk, source, flags):
    shrunk.write(source, "test_first.py")
    before = kept(shrunk)

    ran = shrunk.run(*PRUNE, *flags)

    ran.stdout.fnmatch_lines(["nothing was pruned*"])
    assert kept(shrunk) == before
