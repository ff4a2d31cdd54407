import shlex

import pytest

from support.providers.hosts import FORMATS, HOSTS


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The only folder on PATH, with an empty home, so that no real cloud login can be reached.

    Shared limits are kept under TMPDIR by address, and a later mock may get an earlier one's port.
    """
    for variable in ("PATH", "HOME", "TMPDIR"):
        folder = tmp_path / variable.lower()
        folder.mkdir()
        monkeypatch.setenv(variable, str(folder))
    for variable in ("XDG_CONFIG_HOME", "CLOUDSDK_CONFIG"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "path"


@pytest.fixture
def stand_in(programs):
    """Writes a program that prints `output`. Returns a reader of the arguments of each call."""

    def write(name, output, *, status=0):
        log = programs / f"{name}.log"
        log.touch()
        (programs / name).write_text(
            f'#!/bin/sh\necho "$*" >> {shlex.quote(str(log))}\n'
            f"printf '%s\\n' {shlex.quote(output)} >&{2 if status else 1}\nexit {status}\n"
        )
        (programs / name).chmod(0o755)
        return lambda: log.read_text().splitlines()

    return write


@pytest.fixture
def start(serve, monkeypatch):
    """`start(name, *steps)` serves one of `HOSTS`."""
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "test-project")
    return lambda name, *steps, **options: HOSTS[name].start(serve, *steps, **options)


@pytest.fixture(params=HOSTS)
def host(request, start):
    """Each vendor, in each format that it has."""
    return start(request.param)


@pytest.fixture(params=FORMATS)
def wire(request, start):
    """One vendor for each wire format."""
    return start(request.param)


@pytest.fixture
def chat(start):
    return start("openai")
