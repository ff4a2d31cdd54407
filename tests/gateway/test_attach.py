"""The `with` block: how it opens, serves callbacks, and ends."""

import asyncio
import contextvars
import os
import pickle
import re
import signal
import threading
from contextlib import closing

import openai
import pytest

from pytest_aitest import (
    Agent,
    ConfigError,
    Gateway,
    MCPServer,
    Policy,
    Script,
    ScriptError,
    ServerStartError,
    call,
    expect,
)
from support import PATIENCE, eventually
from support.gateway.by_hand import connect, credentials, greeting, post
from support.gateway.sdks import Chat
from support.gateway.teller import OFFERED, mcp_client, proxy_of
from support.vendors import LightChat


def greeter():
    return Agent(Script(["Hello"]))


def serving_threads():
    return [thread for thread in threading.enumerate() if thread.name == "aitest-gateway"]


def test_the_gateway_says_where_it_is_and_leaves_the_environment_alone(aitest_run):
    before = dict(os.environ)

    with aitest_run.attach(greeter()) as gateway:
        assert dict(os.environ) == before
        Chat(gateway).ask("Hi")

    assert isinstance(gateway, Gateway)
    assert gateway.openai_base_url == f"{gateway.anthropic_base_url}/v1"
    assert gateway.env == {
        "OPENAI_BASE_URL": gateway.openai_base_url,
        "OPENAI_API_BASE": gateway.openai_base_url,
        "OPENAI_API_KEY": gateway.api_key,
        "ANTHROPIC_BASE_URL": gateway.anthropic_base_url,
        "ANTHROPIC_API_KEY": gateway.api_key,
        "AITEST_MCP_URL": gateway.mcp_url,
        "AITEST_MCP_CONFIG": gateway.env["AITEST_MCP_CONFIG"],
    }
    assert gateway.api_key not in repr(gateway)


def test_the_environment_steers_clients_past_a_web_proxy(aitest_run, monkeypatch, serve):
    monkeypatch.setenv("HTTP_PROXY", serve(LightChat()).url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "intranet")

    with aitest_run.attach(greeter()) as gateway:
        post(gateway, Chat.route, greeting(Chat, gateway))

    for name in ("NO_PROXY", "no_proxy"):
        assert {"intranet", "127.0.0.1"} <= set(gateway.env[name].split(","))


def test_the_result_comes_when_the_block_ends(aitest_run):
    with aitest_run.attach(greeter()) as gateway:
        Chat(gateway).ask("Hi")
        with pytest.raises(ConfigError, match="after the `with` block"):
            _ = gateway.result

    result = gateway.result
    assert (result.success, result.exit_code, result.stdout, result.stderr) == (True, None, "", "")
    assert pickle.loads(pickle.dumps(result)) == result
    eventually(lambda: not serving_threads())


def test_a_connection_that_was_kept_open_is_closed_too(aitest_run):
    with aitest_run.attach(greeter()) as gateway:
        connection = connect(gateway)
        connection.request("GET", "/v1/models", headers=credentials(gateway))
        connection.getresponse().read()
        Chat(gateway).ask("Hi")

    with closing(connection):
        assert connection.sock.recv(1) == b""


def test_files_seed_the_workspace_and_changes_are_on_the_result(aitest_run, aitest_workspace):
    with aitest_run.attach(greeter(), files={"a.txt": "old", "b.txt": "kept"}) as gateway:
        seeded = aitest_workspace / "a.txt"
        seeded.write_text(f"{seeded.read_text()} {Chat(gateway).ask('Hi')}")

    assert (gateway.result.files_changed, gateway.result.file("a.txt")) == (["a.txt"], "old Hello")


def test_an_exception_in_the_block_goes_on_and_is_the_runs_error(aitest_run):
    with pytest.raises(ValueError, match="my bug"), aitest_run.attach(greeter()) as gateway:
        raise ValueError(f"my bug after {Chat(gateway).ask('Hi')} \udc80")

    result = gateway.result
    assert (result.success, result.stop_reason, result.final_response) == (False, "done", "Hello")
    assert result.error == "the agent raised ValueError: my bug after Hello \\udc80"


def test_an_agent_that_never_came_is_an_error(aitest_run):
    with pytest.raises(ConfigError, match="request"), aitest_run.attach(greeter()):
        pass


def test_unless_the_block_has_an_error_of_its_own(aitest_run):
    with pytest.raises(KeyError), aitest_run.attach(greeter()) as gateway:
        raise KeyError

    assert (gateway.result.error, gateway.result.turns) == ("the agent raised KeyError", [])


def test_a_harness_error_is_raised_though_the_agent_swallowed_it(aitest_run, sdk):
    with pytest.raises(ScriptError) as caught, aitest_run.attach(greeter()) as gateway:
        answers = [post(gateway, sdk.route, greeting(sdk, gateway)) for _ in range(3)]

    assert [answer.status for answer in answers] == [200, 400, 400]
    assert all("script" in answer.error(sdk) for answer in answers[1:])
    assert caught.value.result is gateway.result
    assert gateway.result.all_responses == ["Hello"]


def test_it_is_raised_from_the_error_that_it_caused(aitest_run):
    with pytest.raises(ScriptError) as caught, aitest_run.attach(Agent(Script([]))) as gateway:
        Chat(gateway).ask("Hi")

    assert isinstance(caught.value.__cause__, openai.BadRequestError)


def test_it_does_not_hide_a_skip(aitest_run):
    with pytest.raises(pytest.skip.Exception), aitest_run.attach(Agent(Script([]))) as gateway:
        pytest.skip(post(gateway, Chat.route, greeting(Chat, gateway)).error(Chat))


def test_an_assertion_in_a_script_reaches_the_test(aitest_run):
    def check(request):
        assert request.system_prompt == "Be kind."

    with (
        pytest.raises(AssertionError, match="Be kind"),
        aitest_run.attach(Agent(Script([check]))) as gateway,
    ):
        Chat(gateway).ask("Hi")


def test_a_server_that_does_not_start_is_raised_on_entering(aitest_run):
    agent = Agent(Script([]), mcp_servers=[MCPServer(["no-such-server-program"])])

    with pytest.raises(ServerStartError, match="no-such-server-program"), aitest_run.attach(agent):
        pytest.fail("the gateway opened")


def test_callbacks_are_served_with_the_tests_context_while_it_blocks(aitest_run):
    user = contextvars.ContextVar("user")
    user.set("Ada")

    def plain() -> str:
        return user.get()

    async def awaited() -> str:
        await asyncio.sleep(0)
        return user.get()

    script = Script([lambda _: [call("plain"), call("awaited")], lambda _: user.get()])
    with (
        aitest_run.attach(Agent(script, tools=[plain, awaited])) as gateway,
        proxy_of(gateway) as proxy,
    ):
        assert Chat(gateway, tools=proxy.schemas()).ask("Who?", proxy.run) == "Ada"

    assert [made.result for made in gateway.result.all_tool_calls] == ["Ada", "Ada"]


def test_async_tools_keep_one_loop_from_run_to_run(aitest_run):
    loops = []

    async def note() -> None:
        loops.append(asyncio.get_running_loop())

    agent = Agent(Script([call("note"), "Done"] * 2), tools=[note])
    aitest_run(agent, "Go")
    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        proxy.run("note", {})
    aitest_run(agent, "Go")

    assert loops == [loops[0]] * 3


async def test_async_with_runs_async_tools_on_the_tests_loop(aitest_run):
    loops = []

    async def note() -> str:
        loops.append(asyncio.get_running_loop())
        return "noted"

    async with aitest_run.attach(Agent(Script(["Hello"]), tools=[note])) as gateway:
        address = {"base_url": gateway.openai_base_url, "api_key": gateway.api_key}
        async with openai.AsyncOpenAI(**address) as client, mcp_client(gateway) as tools:
            await tools.call_tool("note", {})
            await client.responses.create(model="m", input="Hi")

    assert loops == [asyncio.get_running_loop()]
    expect(gateway.result).tool_returned("note", "noted").response_contains("Hello")


async def test_a_blocking_client_does_not_stall_async_with(aitest_run):
    async with aitest_run.attach(Agent(Script(lambda _: "Hello"))) as gateway:
        assert Chat(gateway).ask("Hi") == "Hello"


async def test_async_with_raises_as_with_does(aitest_run):
    with pytest.raises(ConfigError, match="request"):
        async with aitest_run.attach(greeter()):
            pass
    with pytest.raises(ConfigError, match="confirm"):
        async with aitest_run.attach(Agent(Script([]), policy=Policy(confirm="writes"))):
            pytest.fail("the gateway opened")


async def test_a_cancelled_task_closes_its_gateway(aitest_run):
    opened = asyncio.Queue()

    async def forever():
        async with aitest_run.attach(greeter()) as gateway:
            Chat(gateway).ask("Hi")
            opened.put_nowait(gateway)
            await asyncio.Event().wait()

    task = asyncio.create_task(forever())
    gateway = await asyncio.wait_for(opened.get(), PATIENCE)
    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert gateway.result.final_response == "Hello"
    assert gateway.result.error == "the agent raised CancelledError"


def test_a_gateway_that_is_never_opened_fails_the_test(project):
    def test_it(aitest_run):
        aitest_run.attach(greeter())

    with pytest.raises(pytest.fail.Exception, match=r"test_attach.py:\d+ was never opened"):
        project.run(None, test_it)


def test_misuse_says_what_to_write(aitest_run):
    attachment = aitest_run.attach(greeter())
    with pytest.raises(AttributeError, match="as gateway"):
        _ = attachment.api_key
    with attachment as gateway:
        Chat(gateway).ask("Hi")

    with pytest.raises(ConfigError, match="opens once"), attachment:
        pass
    with pytest.raises(ConfigError, match="Did you mean 'faults'"):
        aitest_run.attach(greeter(), fault=[])
    with pytest.raises(ConfigError, match="takes Agent, not Script"):
        aitest_run.attach(Script([]))


def test_a_gateway_left_open_ends_with_its_test(project):
    def test_it(aitest_run):
        gateway = aitest_run.attach(greeter()).__enter__()
        Chat(gateway).ask("Hi")

    project.run(None, test_it)

    eventually(lambda: not serving_threads())


def test_each_trial_of_a_repeated_test_has_its_own_gateway(project):
    agent, tokens = greeter(), set()

    @pytest.mark.aitest(trials=3)
    def test_it(aitest_run):
        with aitest_run.attach(agent) as gateway:
            assert Chat(gateway).ask("Hi") == "Hello"
        tokens.add(gateway.api_key)

    project.run(None, test_it)

    assert len(tokens) == 3


def test_hooks_hear_of_the_run(project, ledger):
    (project.path / "conftest.py").write_text(
        "def pytest_aitest_before_run(prompt): print('|before', prompt)\n"
        "def pytest_aitest_on_tool_call(tool_name, result): print('|tool', tool_name, result)\n"
        "def pytest_aitest_after_run(prompt, result): print('|after', prompt, result.success)\n"
    )

    def test_it(aitest_run):
        with aitest_run.attach(Agent(Script([call("total"), "Nothing"]))) as gateway:
            Chat(gateway, tools=OFFERED).ask("Total?", ledger.run)

    project.run(None, test_it, flags=["--import-mode=importlib"])

    heard = re.findall(r"\|(.*)", project.output)
    assert heard == ["before Total?", "tool total 0 in all", "after Total? True"]


STUCK = """
    import json, pathlib, threading, urllib.request

    def ask(gateway, prompt):
        body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
        headers = {"x-api-key": gateway.api_key, "content-type": "application/json"}
        url = f"{gateway.openai_base_url}/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))

    def get_stuck(request=None):
        pathlib.Path("stuck").touch()
        threading.Event().wait()

    def test_stuck(aitest_run):
        with aitest_run.attach(Agent(Script(["Hello", get_stuck]))) as gateway:
            ask(gateway, "Hi")
"""


@pytest.mark.parametrize(
    "where", ["get_stuck()", "ask(gateway, 'More')"], ids=["agent", "callback"]
)
def test_ctrl_c_closes_the_gateway_and_keeps_the_record(suite, where):
    suite.write(f"{STUCK}            {where}\n")

    with suite.start("--aitest-json=report.json") as process:
        try:
            eventually((suite.path / "stuck").exists)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=PATIENCE)
        finally:
            process.kill()

    row = suite.rows()["test_stuck"]
    assert (process.returncode, row["outcome"]) == (pytest.ExitCode.INTERRUPTED, "interrupted")
    assert row["agent_result"]["final_response"] == "Hello"
