"""The folder of a test: `files=`, `result.file` and `result.files_changed`."""

from pathlib import Path

import pytest

from pytest_aitest import Agent, AITestError, CLIServer, ConfigError, Script, call


@pytest.fixture
def do(aitest_run):
    """Runs a shell line in the workspace."""

    def run(line="true", **options):
        shell = CLIServer("sh", tools={"it": line}, shell="sh", cwd="${AITEST_WORKSPACE}")
        result = aitest_run(Agent(Script([call("it"), "done"]), servers=[shell]), "Go", **options)
        assert result.no_errors()
        return result

    return run


def test_files_are_written_exactly_and_do_not_count_as_changed(do, aitest_workspace):
    files = {"a/b/é.txt": "één\r\n", Path("raw.bin"): b"\xff\x00", "./x/../empty": ""}

    result = do(files=files)

    assert (aitest_workspace / "a/b/é.txt").read_bytes() == "één\r\n".encode()
    assert (aitest_workspace / "raw.bin").read_bytes() == b"\xff\x00"
    assert (result.file("a/b/é.txt"), result.file(Path("empty"))) == ("één\r\n", "")
    assert result.files_changed == []


def test_files_changed_has_what_was_made_edited_or_deleted(do):
    files = dict.fromkeys(["edited", "deleted", "touched", "same"], "old")

    result = do(
        "mkdir d; echo > d/made; echo > edited; rm deleted; touch touched; printf old > same",
        files=files,
    )

    assert result.files_changed == ["d/made", "deleted", "edited"]


def test_a_result_shows_the_files_as_its_own_run_left_them(do, aitest_workspace):
    first = do("printf 1 > n; printf 1 > other")
    (aitest_workspace / "by-the-test").write_text("x")
    second = do("printf 2 >> n")

    assert (first.file("n"), second.file("n")) == ("1", "12")
    assert (first.files_changed, second.files_changed) == (["n", "other"], ["n"])


def test_a_run_that_was_stopped_still_shows_its_files(aitest_run, aitest_workspace):
    def write():
        (aitest_workspace / "half").write_text("done")

    result = aitest_run(Agent(Script([call("write")]), tools=[write]), "Go", max_turns=1)

    assert (result.success, result.files_changed, result.file("half")) == (False, ["half"], "done")


def test_a_command_finds_the_workspace_in_each_place(make, argv, aitest_workspace):
    (aitest_workspace / "sub").mkdir()
    server = CLIServer(
        "dev",
        tools={"it": 'argv ${AITEST_WORKSPACE}/a "$OWN" "$(pwd)" "$(printenv AITEST_WORKSPACE)"'},
        env={"OWN": "${AITEST_WORKSPACE}/b"},
        cwd="${AITEST_WORKSPACE}/sub",
    )

    places = argv(make(call("it"), servers=[server]))

    assert places == [str(aitest_workspace / name) for name in ("a", "b", "sub", "")]


def test_each_test_has_an_empty_workspace_that_goes_when_it_ends(suite):
    suite.write(
        """
        earlier = []

        @pytest.mark.parametrize("n", range(3))
        def test_it(aitest_workspace, n):
            assert list(aitest_workspace.iterdir()) == []
            assert not any(folder.exists() for folder in earlier)
            (aitest_workspace / "litter").write_text("x")
            earlier.append(aitest_workspace)
        """
    )

    suite.run().assert_outcomes(passed=3)


def test_a_missing_file_gets_a_suggestion(do):
    result = do(files={"report.txt": ""})

    with pytest.raises(FileNotFoundError, match=r'Did you mean "report\.txt"'):
        result.file("reprot.txt")


@pytest.mark.parametrize("path", ["../{own}-out", "a/../../{own}-out", "{tmp}/out", "", "."])
def test_a_path_cannot_leave_the_workspace(do, aitest_workspace, tmp_path, path):
    path = path.format(own=aitest_workspace.name, tmp=tmp_path)

    with pytest.raises(ConfigError, match="relative"):
        do(files={"fine": "x", path: "x"})
    with pytest.raises(ConfigError, match="relative"):
        do().file(path)

    assert list(aitest_workspace.iterdir()) == list(tmp_path.iterdir()) == []
    assert not Path(f"{aitest_workspace}-out").exists()


@pytest.mark.parametrize("path", ["folder/new", "file", "dangling"])
def test_files_are_not_written_through_a_link_that_leads_outside(
    do, aitest_workspace, tmp_path, path
):
    (tmp_path / "mine").write_text("mine")
    (aitest_workspace / "folder").symlink_to(tmp_path)
    (aitest_workspace / "file").symlink_to(tmp_path / "mine")
    (aitest_workspace / "dangling").symlink_to(tmp_path / "not-yet")

    with pytest.raises(ConfigError, match="outside the workspace"):
        do(files={path: "overwritten"})

    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("mine", "mine")]


def test_a_link_is_read_only_if_it_stays_inside(do, tmp_path):
    (tmp_path / "mine").write_text("mine")

    result = do(f"ln -s a in; ln -s '{tmp_path}/mine' out; ln -s '{tmp_path}' up", files={"a": "A"})

    assert result.file("in") == "A"
    with pytest.raises(AITestError, match="outside the workspace"):
        result.file("out")
    with pytest.raises(AITestError):
        result.file("up/mine")


def test_a_file_where_a_folder_is_needed_is_named(do):
    with pytest.raises(ConfigError, match="a/b"):
        do(files={"a": "x", "a/b": "y"})


def test_a_pipe_in_the_workspace_does_not_hold_the_run(do):
    assert do("mkfifo pipe; echo > plain").files_changed == ["plain"]


def test_a_file_past_the_limit_is_seen_to_change_but_not_kept(do):
    result = do("head -c 9000000 /dev/zero > big")

    assert result.files_changed == ["big"]
    with pytest.raises(AITestError, match=r"big was not kept.*8 MiB"):
        result.file("big")


def test_the_folders_of_tools_are_left_out_and_said_to_be(do):
    result = do(
        "mkdir .git node_modules; echo > .git/HEAD; echo > node_modules/x; echo > .gitignore"
    )

    assert result.files_changed == [".gitignore"]
    with pytest.raises(AITestError, match="not kept"):
        result.file(".git/HEAD")


def test_a_workspace_with_too_many_files_is_cut_with_a_mark(do):
    result = do("seq 10001 | xargs touch")

    assert any("10,000" in note for note in result.notes)
