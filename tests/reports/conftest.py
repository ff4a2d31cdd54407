"""Each sample suite runs once, and its files serve all tests that only read them."""

import pytest

from support.reports.project import Project, obey
from support.vendors import LightChat

REPORTS = ["--aitest-json=report.json", "--aitest-md=report.md", "--junitxml=junit.xml"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, clean_environment):
    """`finished(sample)` is a project in which that sample has run, with the run as `.ran`."""
    projects = {}

    def run(sample, *words):
        if (sample, words) not in projects:
            with LightChat(respond=obey) as model:
                project = Project(tmp_path_factory.mktemp(sample), model)
                project.ran = project.pytest(sample, *REPORTS, *words)
            assert project.ran.returncode in (0, 1), project.ran.stdout + project.ran.stderr
            projects[sample, words] = project
        return projects[sample, words]

    return run


@pytest.fixture
def shop(finished):
    return finished("shop")


@pytest.fixture
def graded(finished):
    """`graded(a="live-3-10")` is a report in which `test_a` passed 3 of 10 live trials."""
    whole = finished("rates").load()
    by_id = {test["name"].partition("[")[2][:-1]: test for test in whole["tests"]}

    def report(**tests):
        named = [by_id[row] | {"name": f"test_it.py::test_{name}"} for name, row in tests.items()]
        return whole | {"tests": named}

    return report
