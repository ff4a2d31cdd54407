"""What is refused before a host starts. tests/hosts runs the real ones."""

import sys

import pytest

from pytest_aitest import Agent, ConfigError, Host, Policy, Provider, Script

# Stands where a host would, and is not one.
PYTHON = Host("codex", command=[sys.executable, "-c", "print('usage: other')"])


def test_a_misspelt_host_gets_the_names(aitest_run):
    with pytest.raises(ConfigError, match=r'Did you mean "codex"\? The hosts are: claude-code'):
        aitest_run(Agent(Script(["Hi."]), host="codx"), "Hello")


def test_a_host_that_is_not_installed_gets_its_install_command(aitest_run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(ConfigError, match="npm install -g @google/gemini-cli"):
        aitest_run(Agent(Script(["Hi."]), host="gemini-cli"), "Hello")


def test_a_provider_that_it_cannot_speak_to_gets_those_that_it_can(aitest_run):
    provider = Provider("anthropic/claude-opus-5-6", api_key="made-up-key-0123456789")

    with pytest.raises(ConfigError, match=r"codex cannot speak to anthropic/.*providers: openai/"):
        aitest_run(Agent(provider, host=PYTHON), "Hello")


def test_a_conversation_and_confirmation_are_refused(aitest_run, bank):
    agent = Agent(Script(["Hi."]), host=PYTHON)
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi."}]
    careful = Agent(
        Script(["Hi."]), mcp_servers=[bank], policy=Policy(confirm="writes"), host=PYTHON
    )

    with pytest.raises(ConfigError, match="cannot have a conversation"):
        aitest_run.conversation(agent).turn("Hello")
    with pytest.raises(ConfigError, match="cannot have a conversation"):
        aitest_run(agent, "Hello", messages=history)
    with pytest.raises(ConfigError, match="confirmation"):
        aitest_run(careful, "Hello")


def test_a_command_that_asks_nothing_is_an_error_with_its_output(aitest_run):
    with pytest.raises(ConfigError, match=r"(?s)no request reached.*usage: other.*the host codex"):
        aitest_run(Agent(Script(["Hi."]), host=PYTHON), "Hello")
