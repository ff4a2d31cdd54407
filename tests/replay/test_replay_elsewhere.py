"""A suite on the real server-filesystem, recorded once and replayed as CI would."""

import shutil

import pytest

from support.vendors import Call, LightChat

TESTS = """
    @pytest.mark.parametrize("word", ["ash", "birch", "cedar", "elm"])
    def test_it(aitest_run, tmp_path, word):
        server = MCPServer([sys.executable, os.path.abspath("relay.py"), {server!r}, tmp_path])
        provider = Provider("openai/gpt-5-mini", api_base={url!r}, api_key="${{MOCK_API_KEY}}")
        file = tmp_path / f"{{word}}.txt"

        result = aitest_run(Agent(provider, mcp_servers=[server]), f"Write {{word}} to {{file}}")

        expect(result).called_exactly("write_file", "read_text_file").no_errors()
        assert file.read_text() == word
        assert result.final_response == f"{{file}} holds {{word}}"
"""
# Stands for a new release of the server, in which OLD reads NEW.
RELAY = """
    import os, subprocess, sys

    for line in subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True).stdout:
        print(line.replace(os.getenv("OLD", ""), os.getenv("NEW", "")), end="", flush=True)
"""
REVERSE = """
    def pytest_collection_modifyitems(items):
        items.reverse()
"""


def scribe(body):
    _, word, _, path = body["messages"][0]["content"].split(" ", 3)
    steps = [
        Call("write_file", {"path": path, "content": word}),
        Call("read_text_file", {"path": path}),
        f"{path} holds {body['messages'][-1]['content']}",
    ]
    return steps[len(body["messages"]) // 2]


def test_it_replays_in_another_folder_and_notices_a_changed_server(suite, node_bin, monkeypatch):
    suite.write(RELAY, "relay.py", prelude=False)
    with LightChat(respond=scribe) as model, monkeypatch.context() as patch:
        patch.setenv("MOCK_API_KEY", "key-for-the-mock")
        suite.write(
            TESTS.format(server=str(node_bin / "mcp-server-filesystem"), url=model.base_url)
        )
        suite.run("--aitest-mode=record").assert_outcomes(passed=4)
    first, suite.path = suite.path, suite.path.with_name(f"{suite.path.name} elsewhere")
    shutil.move(first, suite.path)
    first.mkdir()
    monkeypatch.chdir(suite.path)
    suite.write(REVERSE, "conftest.py", prelude=False)

    replayed = suite.run("--aitest-mode=replay", "-n2")

    replayed.assert_outcomes(passed=4)
    replayed.stdout.fnmatch_lines(["4 runs (4 replayed)*"])
    assert "unused" not in replayed.stdout.str()

    for old, new, what in [
        ("Create a new file", "Make a file", "the tool description of write_file"),
        ("Successfully wrote", "Queued a write", "the tool result of write_file"),
    ]:
        monkeypatch.setenv("OLD", old)
        monkeypatch.setenv("NEW", new)
        changed = suite.run("--aitest-mode=replay", "-k", "elm")
        assert changed.ret == pytest.ExitCode.TESTS_FAILED
        changed.stdout.fnmatch_lines([f"E * {what} changed*", f"E * - {old}*", f"E * + {new}*"])
