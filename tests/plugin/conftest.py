import pytest

from support.vendors.fixtures import openai as openai


@pytest.fixture
def model(openai):
    return openai


@pytest.fixture
def started(suite):
    """Gives the suite `servers.tracked()`, and returns a reader of those servers' process ids."""
    suite.write(
        """
        from pathlib import Path

        PIDS = Path(__file__).with_name("pids")

        def tracked(**options):
            note_and_run = f'echo $$ >> "{PIDS}"; exec "$@"'
            return MCPServer(["sh", "-c", note_and_run, "sh", *KV], name="kv", **options)

        def pids():
            return [int(pid) for pid in PIDS.read_text().split()]

        def store(aitest_run, server, key):
            '''Stores a key, and returns all that the server then has.'''
            script = Script([call("set", key=key, value="1"), call("list_keys"), "done"])
            result = aitest_run(Agent(script, mcp_servers=[server]), f"Store {key}")
            listed = result.tool_calls_for("list_keys")[0].result
            return "".join(key for key in "abcdef" if f'"{key}"' in listed)
        """,
        "servers.py",
    )
    file = suite.path / "pids"
    return lambda: [int(pid) for pid in file.read_text().split()] if file.exists() else []
