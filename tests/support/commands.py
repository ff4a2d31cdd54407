"""A throwaway project for the commands that run tests or write them."""

import os
import sys
from pathlib import Path

import pytest

from support.reports.project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    project.env |= {"AITEST_MODEL": "openai/gpt-4o-mini", "PYTEST_ADDOPTS": "-p aitest"}
    return project
