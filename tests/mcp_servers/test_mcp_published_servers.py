"""server-filesystem and mcp-server-git."""

import os
import shlex
import subprocess

import pytest

from pytest_aitest import Agent, MCPServer, Script, Wait, call, expect
from support.mcp_servers.harness import names


def test_filesystem_works_in_the_workspace_and_refuses_to_leave_it(aitest_run, node_bin, tmp_path):
    server = MCPServer([node_bin / "mcp-server-filesystem", "${AITEST_WORKSPACE}"])
    edit = call("edit_file", path="list.txt", edits=[{"oldText": "tea", "newText": "café"}])
    outside = call("write_file", path=str(tmp_path / "outside.txt"), content="no")
    agent = Agent(Script([edit, outside, "Done."]), mcp_servers=[server])

    result = aitest_run(agent, "Go", files={"list.txt": "tea\n"})

    assert (result.file("list.txt"), result.files_changed) == ("café\n", ["list.txt"])
    assert "Access denied" in result.all_tool_calls[1].error
    read_only = {tool.name: tool.read_only for tool in result.available_tools}
    assert (read_only["read_text_file"], read_only["write_file"]) == (True, False)


@pytest.mark.parametrize("as_string", [False, True], ids=["list and args", "string"])
def test_filesystem_starts_through_npx(play, node_bin, tmp_path, as_string):
    package = "@modelcontextprotocol/server-filesystem"
    installed = {
        "cwd": node_bin.parents[1],
        "env": {"npm_config_offline": "true", "npm_config_update_notifier": "false"},
    }
    if as_string:
        line = f"npx {package} {shlex.quote(str(tmp_path))}"
        server = MCPServer(name="fs", type="stdio", command=line, server_delay="0.1s", **installed)
    else:
        server = MCPServer(command=["npx", "-y", package], args=[str(tmp_path)], **installed)

    made = play.one(server, call("list_allowed_directories"))

    assert str(tmp_path) in made.result
    assert made.server == ("fs" if as_string else "server-filesystem")


def test_git_makes_a_commit(play, mcp1_bin, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repo = str(tmp_path)
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    (tmp_path / "note.txt").write_text("hello\n")
    server = MCPServer(
        [mcp1_bin / "mcp-server-git", "--repository", repo],
        wait=Wait.for_tools(["git_commit"]),
        allowed_tools=["git_add", "git_commit", "git_show"],
    )

    result = play(
        server,
        call("git_add", repo_path=repo, files=["note.txt"]),
        call("git_commit", repo_path=repo, message="Add a note"),
        call("git_show", repo_path=repo, revision="no-such-branch"),
    )

    log = subprocess.check_output(["git", "-C", repo, "log", "--format=%s"], text=True)
    assert log == "Add a note\n"
    assert sorted(names(result.available_tools)) == ["git_add", "git_commit", "git_show"]
    expect(result).succeeded().tool_failed("git_show")
