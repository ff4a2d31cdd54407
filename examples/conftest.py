"""The examples replay their cassettes, unless --aitest-model names a model to ask instead."""

import pytest

from pytest_aitest import Provider

RECORDED_MODEL = "ollama/smol"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    typed = {argument.partition("=")[0] for argument in config.invocation_params.args}
    if config.option.aitest_model and "--aitest-mode" not in typed:
        config.option.aitest_mode = "live"


@pytest.fixture
def provider(pytestconfig):
    model = pytestconfig.option.aitest_model or RECORDED_MODEL
    # Some hosted models refuse any temperature but their default.
    return Provider(model, temperature=0 if model == RECORDED_MODEL else None)
