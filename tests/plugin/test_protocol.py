"""What Python and the engine say to each other keeps to the bridge's committed schemas."""

import json
import shutil
import sys

import jsonschema
import pytest

from pytest_aitest import Agent, Provider, Script, Skill, SkillMetadata
from support.paths import ROOT, TESTS
from support.reports.project import PROGRAM
from support.vendors import LightChat

MEND = [PROGRAM, "mend", "--json", "--model=openai/unasked", "--"]
SCHEMAS = ROOT / "crates/aitest/src/bridge/schema"

# The compiler holds these to the schema, and tests/typescript sends them.
ONLY_FROM_NODE = {"in_typescript", "journal_record", "verify"}

# A plugin, since the first request is sent before any conftest's hook could run.
LOG_EACH_MESSAGE = """
    import functools
    from pytest_aitest import _native

    def logged(send, request, *rest, **keywords):
        response, handles = send(request, *rest, **keywords)
        with open("messages.jsonl", "a", encoding="utf-8") as log:
            log.write(f'{{"request": {request}, "response": {response}}}\\n')
        return response, handles

    for name in dir(_native):
        if name.startswith("send"):
            setattr(_native, name, functools.partial(logged, getattr(_native, name)))
"""


def variants_of(schema):
    return {variant["required"][0] for variant in schema["oneOf"]}


def test_every_kind_of_message_is_sent_and_fits_its_schema(suite):
    suite.write(LOG_EACH_MESSAGE, "logger.py", prelude=False)
    shutil.copy(TESTS / "plugin/samples/every_request.py", suite.path / "test_it.py")
    reports = ["--junitxml=junit.xml", "--aitest-json=a.json", "--aitest-print-analysis-prompt"]

    ran = suite.run("-p", "logger", *reports)

    ran.assert_outcomes(passed=9, failed=1, xfailed=1, errors=1)
    pytest_ = [sys.executable, "-m", "pytest", "-p", "aitest", "-p", "logger", "-k", "test_files"]
    assert "too_few_tests" in suite.pytester.run(*MEND, *pytest_).stdout.str()
    lines = (suite.path / "messages.jsonl").read_text(encoding="utf-8").splitlines()
    for side in ("request", "response"):
        schema = json.loads((SCHEMAS / f"{side}.json").read_text(encoding="utf-8"))
        messages = [json.loads(line)[side] for line in lines]
        validator = jsonschema.Draft202012Validator(schema)
        assert [message for message in messages if not validator.is_valid(message)] == []
        sent = {kind for message in messages for kind in message}
        assert sent == variants_of(schema) - ONLY_FROM_NODE


@pytest.mark.parametrize("prompt_name", [None, "", "terse"])
@pytest.mark.parametrize("with_skill", [False, True])
def test_the_default_name_that_python_shows_is_the_engines(
    aitest_run, serve, tmp_path, prompt_name, with_skill
):
    skill = Skill(tmp_path, SkillMetadata("maps", "Reads maps"), "Look.") if with_skill else None
    host = serve(LightChat("Hi"))
    live = Provider("openai/lab/model-1", api_base=host.base_url, api_key=host.api_key)
    for model in (Script(["Hi"]), live):
        agent = Agent(model, system_prompt_name=prompt_name, skill=skill)

        assert aitest_run(agent, "Hi").agent_path == [agent.name]
