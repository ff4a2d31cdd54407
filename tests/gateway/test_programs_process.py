"""What `aitest_run.command` gives a program, and what it leaves of one."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest

from pytest_aitest import Agent, ConfigError, Provider, Script, ScriptError, expect
from support import eventually, is_running
from support.vendors import LightChat
from support.vendors.model import API_KEY

ASK = Path(__file__).parent / "programs/ask.cjs"
# The shell is the program's child, and the sleep its grandchild.
START_DESCENDANTS = """
    const shell = child_process.spawn("sh", ["-c", "sleep 600 & echo $$ $!; wait"]);
    const [line] = await events.once(shell.stdout, "data");
    fs.writeFileSync("pids", `${process.pid} ${line}`);
"""

pytestmark = pytest.mark.usefixtures("node_bin")


def program(source, *arguments):
    """Node.js, running a few lines in which `await ask(prompt)` is the model's answer."""
    return ["node", "-r", ASK, "-e", f"(async () => {{ {source} }})()", "--", *arguments]


def saying(*steps):
    return Agent(Script(steps))


def assert_all_ended(result):
    pids = [int(word) for word in result.file("pids").split()]
    assert len(pids) == 3
    eventually(lambda: not any(map(is_running, pids)))


def test_a_failing_exit_status_fails_a_finished_run(aitest_run):
    source = 'console.log(await ask("Hi")); console.error("disk full"); process.exitCode = 7'

    result = aitest_run.command(saying("Hello."), program(source))

    assert (result.exit_code, result.stdout, result.stderr) == (7, "Hello.\n", "disk full\n")
    assert (result.stop_reason, result.success) == ("done", False)
    with pytest.raises(AssertionError, match=r"\b7\b"):
        expect(result).succeeded()


def test_a_hang_leaves_a_whole_record_and_no_process(aitest_run):
    source = f"""
        {START_DESCENDANTS}
        process.on("SIGTERM", () => {{}});
        process.stdout.write(await ask("Hi"));
        process.stderr.write("thinking");
    """

    result = aitest_run.command(saying("Hello."), program(source), timeout_ms=4000)

    expect(result).stopped("timeout")
    assert [turn.content for turn in result.turns] == ["Hi", "Hello."]
    assert (result.exit_code, result.stdout, result.stderr) == (None, "Hello.", "thinking")
    assert result.files_changed == ["pids"]
    assert_all_ended(result)


def test_a_hang_before_any_request_is_a_timeout(aitest_run):
    result = aitest_run.command(saying("Never said."), ["sleep", "600"], timeout_ms=100)

    assert (result.stop_reason, result.exit_code, result.all_responses) == ("timeout", None, [])


def test_what_a_program_leaves_running_is_ended(aitest_run):
    source = f'{START_DESCENDANTS} await ask("Hi"); process.exit(0)'

    result = aitest_run.command(saying("Hello."), program(source))

    assert (result.success, result.exit_code) == (True, 0)
    assert_all_ended(result)


def test_a_child_that_holds_the_output_open_does_not_hold_the_run(aitest_run):
    source = """
        child_process.spawn("sleep", ["600"], { stdio: "inherit" }).unref();
        console.log(await ask("Hi"));
    """

    result = aitest_run.command(saying("Hello."), program(source))

    assert (result.stop_reason, result.exit_code, result.stdout) == ("done", 0, "Hello.\n")


def test_a_harness_error_ends_a_program_that_ignores_it(aitest_run):
    source = f'{START_DESCENDANTS} await ask("Hi"); await ask("Hi again")'

    with pytest.raises(ScriptError) as raised:
        aitest_run.command(saying("Hello."), program(source))

    assert raised.value.result.exit_code is None
    assert_all_ended(raised.value.result)


def test_no_variable_of_the_program_holds_a_real_key(aitest_run, serve, monkeypatch):
    mock = serve(LightChat("Hello.", api_key=API_KEY))
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("COPY_OF_IT", API_KEY)
    monkeypatch.setenv("HEADER_WITH_IT", f"Bearer {API_KEY}")
    monkeypatch.setenv("GEMINI_API_KEY", "another-providers-key")
    monkeypatch.setenv("HARMLESS", "kept")
    source = """
        await ask("Hi");
        const config = fs.readFileSync(process.env.AITEST_MCP_CONFIG, "utf8");
        fs.writeFileSync("seen.json", JSON.stringify({ ...process.env, config }));
    """

    result = aitest_run.command(Agent(Provider("openai/gpt-5-mini")), program(source))

    expect(result).succeeded().response_contains("Hello.")
    seen = json.loads(result.file("seen.json"))
    assert [name for name, value in seen.items() if API_KEY in value] == []
    assert "GEMINI_API_KEY" not in seen
    assert seen["OPENAI_BASE_URL"] != mock.base_url
    assert seen["HARMLESS"] == "kept"


def test_only_the_gateways_variables_expand(aitest_run, aitest_workspace, monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    source = """
        await ask("Hi");
        console.log(JSON.stringify([process.argv.slice(1), process.env, process.cwd()]));
    """
    words = ["--url=${OPENAI_BASE_URL}", "${AITEST_WORKSPACE}/a b", "${COLOUR}", "$5 ${"]
    env = {"LLM": "${ANTHROPIC_BASE_URL}|${COLOUR}", "COLOUR": "blue"}

    result = aitest_run.command(saying("Hello."), program(source, *words), env=env)

    arguments, seen, folder = json.loads(result.stdout)
    assert seen["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    assert arguments == [f"--url={seen['OPENAI_BASE_URL']}", f"{aitest_workspace}/a b", *words[2:]]
    assert (seen["LLM"], seen["COLOUR"]) == (seen["ANTHROPIC_BASE_URL"] + "|${COLOUR}", "blue")
    assert Path(folder).samefile(aitest_workspace)


def test_a_string_is_split_without_a_shell(aitest_run):
    words = program('await ask(process.argv.slice(1).join("|"))')
    command = f"{shlex.join(map(str, words))} 'two words' * > out.txt"

    result = aitest_run.command(saying("Hello."), command, files={"a.txt": ""})

    assert result.turns[0].content == "two words|*|>|out.txt"
    assert result.files_changed == []


def test_standard_input_is_empty(aitest_run):
    result = aitest_run.command(saying("Hello."), program("await ask(`[${fs.readFileSync(0)}]`)"))

    assert result.turns[0].content == "[]"


def test_endless_and_binary_output_is_kept_in_part(aitest_run):
    source = """
        await ask("Hi");
        process.stdout.write("x".repeat(5 << 20));
        process.stderr.write(Buffer.from([0x61, 0xff, 0x62]));
    """

    result = aitest_run.command(saying("Hello."), program(source))

    assert result.exit_code == 0
    assert len(result.stdout) == pytest.approx(1 << 20, abs=200)
    assert result.stderr == "a\N{REPLACEMENT CHARACTER}b"


def test_a_program_that_asks_nothing_is_an_error(aitest_run):
    source = 'console.error("no such flag"); process.exitCode = 64'

    with pytest.raises(ConfigError, match=r"(?s)no .*request.*\b64\b.*no such flag"):
        aitest_run.command(saying("Never said."), program(source))


def test_a_program_that_is_not_there_is_an_error(aitest_run):
    with pytest.raises(ConfigError, match="no-such-agent"):
        aitest_run.command(saying("Never said."), ["no-such-agent", "task"])


@pytest.mark.parametrize("command", [[], "", "agent 'unclosed", ["agent", None]], ids=repr)
def test_a_malformed_command_is_refused(aitest_run, command):
    with pytest.raises(ConfigError, match="command"):
        aitest_run.command(saying("Never said."), command)


async def test_programs_run_side_by_side_inside_a_loop(aitest_run):
    arrived = asyncio.Barrier(2)

    async def echo(request):
        await arrived.wait()
        return request.messages[-1].content.upper()

    agent = Agent(Script(echo))
    source = "console.log(await ask(process.argv[1]))"

    results = await asyncio.gather(
        *(aitest_run.command(agent, program(source, word)) for word in ("ash", "elm"))
    )

    assert [result.stdout for result in results] == ["ASH\n", "ELM\n"]
    assert [result.all_responses for result in results] == [["ASH"], ["ELM"]]
