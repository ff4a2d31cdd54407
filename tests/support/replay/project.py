"""Runs test functions in a mode of their own, through pytest, without a new process."""

import itertools
import json
import shutil
from pathlib import Path
from types import ModuleType

import pytest

from pytest_aitest import AgentResult


class Project:
    """A folder with one test file, whose tests are the functions given to `run`."""

    def __init__(self, path: Path, capsys: pytest.CaptureFixture[str]) -> None:
        self.path = path
        self.output = ""
        self._capsys = capsys
        self._serial = itertools.count()
        path.mkdir()
        (path / "pytest.ini").touch()
        (path / "test_it.py").touch()

    def run(self, mode: str | None, *tests, flags=()) -> None:
        """Runs the tests with temporary folders that are new, and raises the first failure."""
        session = _Session(tests)
        basetemp = self.path.with_name(f"temp{next(self._serial)}")
        plugins = ["-p", "aitest", "-p", "no:cacheprovider", "-p", "no:faulthandler", "-s"]
        flags = [*flags, *([f"--aitest-mode={mode}"] if mode else [])]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path)
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            status = pytest.main([*plugins, f"--basetemp={basetemp}", *flags], [session])
        self.output = self._capsys.readouterr().out
        if session.failures:
            raise session.failures[0]
        assert status == pytest.ExitCode.OK, self.output

    def ask(self, mode: str | None, agent, prompt="Go", *, flags=(), **options) -> AgentResult:
        """The result of a test that makes one run, and accepts however that ends."""
        results = []

        def test_it(aitest_run):
            results.append(aitest_run(agent, prompt, **options))
            assert results[-1].stop_reason

        self.run(mode, test_it, flags=flags)
        return results[-1]

    def move(self) -> None:
        """As a checkout on another machine would be."""
        self.path = Path(shutil.move(self.path, self.path.with_name("another checkout")))

    @property
    def cassettes(self) -> list[Path]:
        return sorted(path for path in self.path.glob("cassettes/*/*") if path.is_file())

    @property
    def tool_lists(self) -> list[Path]:
        return sorted(self.path.glob("cassettes/*/tools/*"))

    @property
    def stored(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.cassettes + self.tool_lists}

    @property
    def cassette(self) -> Path:
        [only] = self.cassettes
        return only

    @property
    def recorded(self) -> dict:
        return json.loads(self.cassette.read_text(encoding="utf-8"))


class _Session:
    def __init__(self, tests) -> None:
        self.tests = tests
        self.failures: list[BaseException] = []

    def pytest_pycollect_makemodule(self, module_path, parent):
        module = pytest.Module.from_parent(parent, path=module_path)
        module.obj = ModuleType(module_path.stem)
        vars(module.obj).update({test.__name__: test for test in self.tests})
        return module

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call):
        report = yield
        if report.failed:
            self.failures.append(call.excinfo.value)
        return report
