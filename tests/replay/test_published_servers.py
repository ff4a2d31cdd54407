"""Tests on four published servers replay, at once or with the line that they are told to paste."""

import re
import subprocess
import time

import pytest

from pytest_aitest import MCPServer, ReplayError, expect
from support.replay.exchange import last, pasted
from support.vendors import Call

ENTITY = {"name": "Ada", "entityType": "person", "observations": ["writes"]}


@pytest.fixture
def replays(project, model, agent):
    """Records a test, and replays it a second later. Gives any failure that it had to mend."""

    def replays(make_server, *replies):
        model.queue(*replies, last)

        def marked(**options):
            @pytest.mark.aitest(**options)
            def test_it(aitest_run, tmp_path):
                result = aitest_run(agent(mcp_servers=[make_server(tmp_path)]), str(tmp_path))
                expect(result).succeeded().no_errors()
                assert result.final_response == result.all_tool_calls[-1].result

            return test_it

        project.run("record", marked())
        time.sleep(1)
        try:
            project.run("replay", marked())
        except ReplayError as error:
            project.run("replay", marked(**pasted(error)))
            return str(error)
        return None

    return replays


def in_folder(name, key, file="", **arguments):
    return lambda body: Call(name, {key: body["messages"][0]["content"] + file} | arguments)


def test_filesystem(replays, node_bin):
    failure = replays(
        lambda folder: MCPServer([node_bin / "mcp-server-filesystem", folder]),
        in_folder("write_file", "path", "/a.txt", content="hi"),
        in_folder("get_file_info", "path", "/a.txt"),
    )

    assert failure is None


def test_time(replays, mcp1_bin):
    failure = replays(
        lambda _: MCPServer([mcp1_bin / "mcp-server-time"]),
        Call("get_current_time", {"timezone": "Asia/Kathmandu"}),
    )

    # Unless midnight has passed there in between.
    assert failure is None or "day_of_week" in failure


def test_git(replays, mcp1_bin):
    def server(folder):
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        (folder / "a.txt").write_text("hi")
        return MCPServer([mcp1_bin / "mcp-server-git"])

    def show(body):
        return in_folder("git_show", "repo_path", revision=re.search(r"\w{40}", last(body))[0][:7])(
            body
        )

    failure = replays(
        server,
        in_folder("git_add", "repo_path", files=["a.txt"]),
        in_folder("git_commit", "repo_path", message="Add a"),
        in_folder("git_log", "repo_path"),
        show,
    )

    assert pasted(failure) == {"volatile": [r"\b[0-9a-f]{40}\b"]}


def memory(node_bin, file):
    return MCPServer([node_bin / "mcp-server-memory"], env={"MEMORY_FILE_PATH": str(file)})


def test_memory(replays, node_bin):
    failure = replays(
        lambda _: memory(node_bin, "${AITEST_WORKSPACE}/memory.jsonl"),
        Call("create_entities", {"entities": [ENTITY]}),
        Call("read_graph"),
    )

    assert failure is None


def test_memory_that_outlives_the_recording(project, model, agent, node_bin, tmp_path):
    model.queue(Call("create_entities", {"entities": [ENTITY]}), "Done")
    server = memory(node_bin, tmp_path / "memory.jsonl")
    project.ask("record", agent(mcp_servers=[server]))

    with pytest.raises(ReplayError, match=r'state that outlived the recording.*replay="recorded"'):
        project.ask("replay", agent(mcp_servers=[server]))

    server.replay = "recorded"
    assert project.ask("replay", agent(mcp_servers=[server]))
