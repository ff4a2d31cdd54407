"""Every public name is kept for ever, so `surface.txt` lists them all.

A line that goes or changes there breaks someone's suite. To add one, add it to the file.
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import pytest_aitest
from pytest_aitest import Agent, ConfigError, Script

SURFACE = Path(__file__).with_name("surface.txt")
# aitest makes these, and users only name them in annotations or call their class methods.
NOT_CONSTRUCTED = {"AgentRunner", "Conversation", "Expectation", "Fault", "Gateway", "Trials"}


def public(names):
    return sorted(name for name in names if name[0].isalpha())


def submodules(package):
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            yield from [module, *submodules(module)]


def names_in(module):
    def is_submodule(name):
        return getattr(vars(module).get(name), "__name__", "") == f"{module.__name__}.{name}"

    return [name for name in public({*dir(module), *vars(module)}) if not is_submodule(name)]


def signature(function):
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    awaited = " async" if inspect.iscoroutinefunction(function) else ""
    return f"{inspect.Signature(bare)}{awaited}"


def class_lines(name, cls):
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in cls)
        return
    bases = [base.__name__ for base in cls.__bases__ if base is not object]
    if public(bases):
        yield f"{name} is {', '.join(public(bases))}"
    constructed = name not in NOT_CONSTRUCTED and inspect.isfunction(cls.__init__)
    if constructed:
        yield name + signature(cls.__init__)
    ours = [base for base in cls.__mro__ if base.__module__.startswith("pytest_aitest")]
    members = {member for base in ours for member in vars(base)}
    if inspect.isfunction(cls.__init__) and not dataclasses.is_dataclass(cls):
        members |= set(re.findall(r"self\.(\w+)(?::.*)? = ", inspect.getsource(cls.__init__)))
    fields = set(getattr(cls, "__dataclass_fields__", ()))
    members = members - fields if constructed else members | fields
    for member in [*public(members), *({"__call__"} & members)]:
        value = getattr(cls, member, None)
        yield f"{name}.{member}" + (signature(value) if inspect.isroutine(value) else "")


def python_lines():
    for module in submodules(pytest_aitest):
        yield " ".join([f"{module.__name__}:", *names_in(module)])
    for name in names_in(pytest_aitest):
        value = getattr(pytest_aitest, name)
        yield from class_lines(name, value) if inspect.isclass(value) else [name + signature(value)]


def plugin_lines(config, suite):
    for option in config._parser.getgroup("aitest").options:
        yield " ".join(["flag", *option.names()])
    fixtures = re.findall(
        r"(?m)^(.*) -- .*plugin.fixtures\.py:", suite.run("--fixtures").stdout.str()
    )
    yield from sorted(f"fixture {fixture}" for fixture in fixtures)
    for marker in config.getini("markers"):
        if marker.startswith(("aitest", "session")):
            yield f"marker {marker.partition(':')[0]}"
    for name, hook in sorted(vars(config.pluginmanager.hook).items()):
        if name.startswith("pytest_aitest"):
            yield f"hook {name}({', '.join(hook.spec.argnames)})"


def test_the_public_surface_is_the_listed_one(pytestconfig, suite):
    lines = [*python_lines(), *plugin_lines(pytestconfig, suite)]

    assert lines == SURFACE.read_text().splitlines()


def test_type_checkers_see_the_names_that_python_does():
    stub = ast.parse(Path(pytest_aitest.__file__).with_suffix(".pyi").read_text())
    *imports, listed = stub.body

    assert ast.literal_eval(listed.value) == pytest_aitest.__all__
    imported = [alias.name for statement in imports for alias in statement.names]
    assert sorted(imported) == sorted([*pytest_aitest.__all__, "__version__"])


LIMITS = "faults budget timeout_ms max_turns max_iterations"


@pytest.mark.parametrize(
    ("method", "arguments", "keywords"),
    [
        ("__call__", ["Hi"], f"{LIMITS} files variables messages"),
        ("trials", ["Hi"], f"n concurrency check {LIMITS} files variables messages"),
        ("resume", [], f"result approve agent messages pending {LIMITS}"),
        ("attach", [], f"{LIMITS} files"),
        ("command", ["true"], f"env {LIMITS} files"),
    ],
)
def test_the_keywords_behind_each_options_parameter(aitest_run, method, arguments, keywords):
    with pytest.raises(ConfigError) as refusal:
        getattr(aitest_run, method)(Agent(Script([])), *arguments, zzz=1)

    assert str(refusal.value).endswith(f"It has {', '.join(keywords.split())}.")
