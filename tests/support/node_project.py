"""A throwaway project that has the built npm package, as an install would leave it."""

import json
import shutil

import pytest

from support.paths import ROOT, TESTS
from support.reports.project import Project

PACKAGE = ROOT / "typescript"
CONFIG = """
import { aitest } from "aitest/vitest/config";

export default { plugins: [aitest({ reports: { json: "report.json" } })] };
"""


class NodeProject(Project):
    def __init__(self, path):
        super().__init__(path)
        if not (PACKAGE / "dist").is_dir():
            pytest.fail("typescript/dist is missing. scripts/test builds it.", pytrace=False)
        modules = path / "node_modules"
        shutil.copytree(PACKAGE / "dist", modules / "aitest/dist")
        shutil.copy(PACKAGE / "package.json", modules / "aitest")
        (modules / "aitest/addon").symlink_to(PACKAGE / "addon")
        for name in ["vitest", "zod", "@modelcontextprotocol", "@types"]:
            (modules / name).symlink_to(PACKAGE / "node_modules" / name)
        (modules / ".bin").mkdir()
        (modules / ".bin/aitest").symlink_to("../aitest/dist/program.js")
        (modules / ".bin/vitest").symlink_to("../vitest/vitest.mjs")
        (path / "package.json").write_text('{"type": "module"}')
        (path / "vitest.config.js").write_text(CONFIG)
        self.env |= {"NO_COLOR": "1", "npm_config_offline": "true"}
        self.vitest_command = [str(modules / ".bin/vitest"), "run"]

    def add(self, *samples):
        for sample in samples:
            shutil.copy(TESTS / sample, self.path)

    def vitest(self, *words, status=0, **env):
        ran = self.run(*self.vitest_command, *words, **env)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    def results(self, *words, status=0, **env):
        """vitest's own result of each test, by its title."""
        self.vitest("--reporter=json", "--outputFile=vitest.json", *words, status=status, **env)
        files = json.loads(self.text("vitest.json"))["testResults"]
        return {test["title"]: test for file in files for test in file["assertionResults"]}

    def type_check(self, *files):
        tsc = [PACKAGE / "node_modules/.bin/tsc", "--strict", "--noEmit", "--skipLibCheck"]
        ran = self.run(*tsc, "--module", "nodenext", "--types", "node", *files)
        assert ran.returncode == 0, ran.stdout


@pytest.fixture
def node_project(tmp_path):
    return NodeProject(tmp_path)
