"""The command-line flags, and the engine's settings that they make."""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .._native import Handle

SETTINGS = pytest.StashKey[dict[str, Any]]()
REPORTS = pytest.StashKey[dict[str, Any]]()
SUITE_ID_INPUT = "aitest_suite_id"
STARTED_INPUT = "aitest_started_ms"

_STARTED_MS = pytest.StashKey[int]()
_FOREIGN_DEFAULTS = pytest.StashKey[dict[str, object]]()
_ENGINE_SETTINGS: pytest.StashKey[Handle] = pytest.StashKey()
# How the engine's messages name a test and spell an option.
_FRONT_END = {
    "name": "pytest-aitest",
    "command": "pytest {test} {options}",
    "selector": "{file}::{name}",
    "marker": "@pytest.mark.aitest({options})",
    "marker_option": "{name}={value}",
    "options": {
        "record": "--aitest-mode=record",
        "refresh": "--aitest-mode=refresh",
        "no_drift": "--aitest-drift=fail",
        "update_snapshots": "--aitest-update-snapshots",
        "model": "--aitest-model={value}",
        "variant": "--aitest-variant={value}",
        "trials": "--aitest-trials={value}",
        "cassettes": "--aitest-cassettes={value}",
    },
}
_TITLE = "tests for AI agents"
# These have no prefix of ours, so another plugin may have them too.
_SHARED_FLAGS = {
    "--llm-model": "The model for judges.",
    "--llm-vision-model": "The model for llm_assert_image.",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("aitest", _TITLE)
    _add_run_flags(group.addoption)
    _add_report_flags(group.addoption)


def _add_run_flags(add: Callable[..., None]) -> None:
    add("--aitest-model", metavar="MODEL", help="The model for providers that name none.")
    add(
        "--aitest-mode",
        choices=["live", "record", "replay", "auto", "refresh"],
        help="Whether replies come from the model or from cassettes. Default: live.",
    )
    add(
        "--aitest-drift",
        choices=["fail", "warn"],
        help="What a replay does when only the tools on offer have changed. Default: fail.",
    )
    add(
        "--aitest-prune",
        action="store_true",
        help="Delete the cassettes and snapshots that no test owns.",
    )
    add(
        "--aitest-cassettes",
        metavar="DIR",
        help="Where cassettes are kept. Default: cassettes/ beside each test file.",
    )
    add(
        "--aitest-timeout",
        type=_positive,
        metavar="MS",
        help="The time for each run. Default: 60000, and 300000 with Ollama.",
    )
    add(
        "--aitest-max-iterations",
        type=_positive,
        metavar="N",
        help="The model replies for each run.",
    )
    add(
        "--aitest-trials",
        "--aitest-iterations",
        dest="aitest_trials",
        type=_positive,
        metavar="N",
        help="Run each agent test this many times, for one verdict.",
    )
    add("--aitest-variant", metavar="FILE", help="Show every model the words of this variant.")
    add("--aitest-max-cost", type=_dollars, metavar="USD", help="Stop live calls after this spend.")
    add("--aitest-verbose", action="store_true", help="Print each step of a run as it happens.")
    add("--aitest-strict", action="store_true", help="Fail a test that has a weak check.")
    add(
        "--aitest-dry-run",
        action="store_true",
        help="Check the configuration and start the servers, then skip without calling a model.",
    )
    add(
        "--aitest-update-snapshots",
        action="store_true",
        help="Store the calls that matches_snapshot() compares with.",
    )


def _add_report_flags(add: Callable[..., None]) -> None:
    add("--aitest-html", metavar="PATH", help="Write an HTML report.")
    add("--aitest-md", metavar="PATH", help="Write a Markdown report.")
    add("--aitest-json", metavar="PATH", help="Write a JSON report.")
    add("--aitest-baseline", metavar="PATH", help="Fail on a regression against this JSON report.")
    add(
        "--aitest-min-pass-rate",
        metavar="PERCENT",
        help="Let the agent tests' pass rate decide the exit status.",
    )
    add(
        "--aitest-min-tool-coverage",
        metavar="PERCENT",
        help="Fail unless this share of the tools on offer was called.",
    )
    add("--aitest-summary", action="store_true", help="Have a model add a summary to the reports.")
    add(
        "--aitest-summary-model",
        "--aitest-summary-provider",
        dest="aitest_summary_model",
        metavar="MODEL",
        help="The model for the summary, which it turns on, and for judges without --llm-model.",
    )
    add(
        "--aitest-summary-compact",
        action="store_true",
        help="Keep passed tests' conversations from the summary's model.",
    )
    add("--aitest-analysis-prompt", metavar="PATH", help="A file of instructions for the summary.")
    add(
        "--aitest-print-analysis-prompt",
        action="store_true",
        help="Print the summary's instructions at the end.",
    )
    add("--aitest-show-tokens", action="store_true", help="List token usage at the end.")
    # One flag for each value, since an optional value would swallow a test path that follows.
    saving = {"action": "store_const", "dest": "aitest_save_conversations"}
    add(
        "--aitest-save-conversations",
        "--aitest-save-conversations=failed",
        const="failed",
        help="Save the transcripts of failed tests.",
        **saving,
    )
    add(
        "--aitest-save-conversations=always",
        const="always",
        help="Save the transcripts of all tests.",
        **saving,
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _dollars(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount such as 0.50")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, object, object]:
    """Adds the shared flags last, when it is known whether anyone else has."""
    _started_ms(early_config)
    try:
        return (yield)
    finally:
        taken = {
            name: option.attrs().get("default")
            for group in (*parser._groups, parser._anonymous)
            for option in group.options
            for name in option.names()
            if name in _SHARED_FLAGS
        }
        early_config.stash[_FOREIGN_DEFAULTS] = taken
        for flag, description in _SHARED_FLAGS.items():
            if flag not in taken:
                parser.getgroup("aitest").addoption(flag, metavar="MODEL", help=description)


def configure(config: pytest.Config) -> None:
    option = config.option
    values = {
        "model": option.aitest_model,
        "judge_model": _shared_flag(config, "--llm-model") or None,
        "summary_model": option.aitest_summary_model,
        "vision_model": _shared_flag(config, "--llm-vision-model"),
        "mode": option.aitest_mode,
        "drift": option.aitest_drift,
        "cassettes": _absolute(config, option.aitest_cassettes),
        "variant": _absolute(config, option.aitest_variant),
        "timeout_ms": option.aitest_timeout,
        "max_turns": option.aitest_max_iterations,
        "max_cost": option.aitest_max_cost,
        "trials": option.aitest_trials,
    }
    values, reports = _given(values), _report_settings(config)
    from_controller = getattr(config, "workerinput", {}).get(SUITE_ID_INPUT)
    config.stash[REPORTS] = reports | {"show_tokens": option.aitest_show_tokens}
    config.stash[SETTINGS] = values | {
        "suite_id": from_controller or os.urandom(16).hex(),
        "started_ms": _started_ms(config),
        "root": config.rootpath,
        "prune": option.aitest_prune,
        "verbose": option.aitest_verbose,
        "dry_run": option.aitest_dry_run,
        "update_snapshots": option.aitest_update_snapshots,
        "save_conversations": option.aitest_save_conversations,
        # So that `python` and the environment's programs are found without activating it.
        "program_dirs": _program_dirs(),
        "front_end": _FRONT_END,
    }
    if not from_controller and (values or reports):
        _check(config.stash[SETTINGS], reports)


def _started_ms(config: pytest.Config) -> int:
    """When the test command began, which is before a conftest can have started a server."""
    own = config.stash.setdefault(_STARTED_MS, time.time_ns() // 10**6)
    return int(getattr(config, "workerinput", {}).get(STARTED_INPUT, own))


def engine_settings(config: pytest.Config) -> Handle:
    if _ENGINE_SETTINGS not in config.stash:
        from .._engine.lab import open_settings

        config.stash[_ENGINE_SETTINGS] = open_settings(config.stash[SETTINGS])
    return config.stash[_ENGINE_SETTINGS]


def is_experiment() -> bool:
    return bool(os.environ.get("AITEST_PLAN"))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _report_settings(config: pytest.Config) -> dict[str, Any]:
    option = config.option
    # A worker writes no report, and on another machine it would not find the prompt's file.
    if hasattr(config, "workerinput") or is_experiment():
        return {}
    settings = {
        "html": _absolute(config, option.aitest_html),
        "md": _absolute(config, option.aitest_md),
        "json": _absolute(config, option.aitest_json),
        "baseline": _absolute(config, option.aitest_baseline),
        "min_pass_rate": option.aitest_min_pass_rate,
        "min_tool_coverage": option.aitest_min_tool_coverage,
        "summary": option.aitest_summary or option.aitest_summary_model is not None or None,
        "summary_model": option.aitest_summary_model,
        "summary_compact": option.aitest_summary_compact or None,
        "analysis_prompt": _read_prompt(_absolute(config, option.aitest_analysis_prompt)),
    }
    return _given(settings)


def _read_prompt(path: Path | None) -> str | None:
    try:
        text = None if path is None else path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise pytest.UsageError(f"--aitest-analysis-prompt cannot read {path}: {reason}.") from None
    if text is not None and not text.strip():
        raise pytest.UsageError(f"--aitest-analysis-prompt names {path}, which is empty.")
    return text


def _shared_flag(config: pytest.Config, flag: str) -> object:
    """Another plugin's default is not the user's choice, and must not outrank our flags."""
    value = config.getoption(flag, None)
    return None if value == config.stash.get(_FOREIGN_DEFAULTS, {}).get(flag) else value


def _absolute(config: pytest.Config, path: str | None) -> Path | None:
    return None if path is None else config.invocation_params.dir / Path(path).expanduser()


def _program_dirs() -> list[Path]:
    scripts = Path(sys.prefix, "Scripts" if os.name == "nt" else "bin")
    return list(dict.fromkeys([Path(sys.executable).parent, scripts]))


def _check(settings: dict[str, Any], reports: dict[str, Any]) -> None:
    from .._engine import bridge
    from .._errors import AITestError

    try:
        bridge.send("check_options", settings=settings, reports=reports)
    except AITestError as error:
        raise pytest.UsageError(str(error)) from None
