"""The manual names all that the product offers, and nothing that it lacks."""

import builtins
import dataclasses
import re
import subprocess
import sys
from functools import cache

import pytest_aitest
from support.manual.pages import PAGES
from support.paths import ROOT

# The page for users of other tools names their interfaces too.
OURS = [page for name, page in PAGES.items() if name != "migrating"]
CODE = "\n".join(
    code for page in PAGES.values() for code in [*page.spans, *(b.text for b in page.blocks())]
)
FLAG = r"(?<![\w-])--[a-z][\w-]*"

FOREIGN_FLAGS = {"--all-features", "--cov-fail-under", "--no-capture"}
# Written as our types are, but something else.
NOT_TYPES = {
    *("Literal", "NaN", "Path", "TypedDict"),  # Python's
    "Field",  # pydantic's
    *("Function", "Module", "Session"),  # variants of Scope
    *("Company", "Finance", "Lorem", "Misc", "Phone"),  # kinds of fake data
    *("Enter", "Esc"),  # keys
}
# Set by aitest for its own children, and of no use to anyone else.
INTERNAL_VARIABLES = {"AITEST_ARG_", "AITEST_PROXY"}


def words(text):
    return set(re.findall(r"\w+", text))


def found(pattern, pages=OURS):
    return {match for page in pages for match in re.findall(pattern, page.text)}


def source(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return "".join(path.read_text(encoding="utf-8") for path in paths)


@cache
def help_of(*command):
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    return done.stdout


def options_in(help_text):
    """The flags that a help text defines, without those that a description mentions."""
    lines = re.findall(r"(?m)^ {2,6}(-.*?)(?:  |$)", help_text)
    return set(re.findall(FLAG, " ".join(lines)))


def pytest_help():
    return help_of(sys.executable, "-m", "pytest", "--noconftest", "-p", "no:asyncio")


def plugin_flags():
    return options_in(re.search(r"(?s)\ntests for AI agents:\n(.*?)\n\n", pytest_help())[1])


def subcommands():
    listed = re.search(r"(?s)Commands:\n(.*?)\n\n", help_of("aitest"))[1]
    return set(re.findall(r"(?m)^  (\w+)", listed)) - {"help"}


def rust_names():
    exports = re.findall(r"(?m)^pub use (?:\w+::)+([^;]+);", source("crates/aitest/src/lib.rs"))
    return words(" ".join(exports))


def members(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else []
    own = [base for base in kind.__mro__ if base.__module__.startswith("pytest_aitest")]
    names = {field.name for field in fields} | {name for base in own for name in vars(base)}
    return {name for name in names if not name.startswith("_")}


def python_types():
    exported = {name: getattr(pytest_aitest, name) for name in pytest_aitest.__all__}
    return {name: value for name, value in exported.items() if isinstance(value, type)}


def test_the_flag_reference_has_the_flags_of_the_plugin():
    rows = re.findall(r"(?m)^\| (`--.*?) \|", PAGES["pytest"].prose)

    assert set(re.findall(FLAG, " ".join(rows))) == plugin_flags()


def test_the_program_reference_has_each_command_with_its_options():
    sections = re.findall(r"(?s)\n## aitest (\w+)\n(.*?)(?=\n## |\Z)", PAGES["program"].prose)

    assert {command: set(re.findall(FLAG, text)) for command, text in sections} == {
        command: options_in(help_of("aitest", command)) - {"--help"} for command in subcommands()
    }
    assert options_in(help_of("aitest")) <= found(FLAG, [PAGES["program"]])


def test_every_flag_that_is_named_exists():
    helps = [pytest_help(), *(help_of("aitest", command) for command in subcommands())]
    known = options_in("\n".join(helps)) | FOREIGN_FLAGS
    alone = {flag for page in OURS for span in page.spans for flag in re.findall(f"^{FLAG}", span)}

    assert (alone | found(r"--(?:aitest|llm)-[\w-]+")) - known == set()


def test_every_command_line_has_options_of_its_program():
    lines = [line for page in OURS for line in [*page.spans, *dict(page.commands())]]
    wrong = []
    for line in lines:
        ours = re.split(r" -- | #", line)[0]
        if command := re.match(r"aitest (\w+)", ours):
            known = options_in(help_of("aitest", command[1]))
        elif ours.startswith("pytest "):
            known = options_in(pytest_help())
        else:
            continue
        wrong += [(line, flag) for flag in re.findall(FLAG, ours) if flag not in known]

    assert wrong == []


def test_the_variables_are_those_of_the_source():
    used = set(re.findall(r'"(AITEST_[A-Z_]+)', source("crates/*/src/**/*.rs", "python/**/*.py")))

    assert found(r"\bAITEST_[A-Z_]+") | INTERNAL_VARIABLES == used


def test_the_python_reference_has_the_exported_names():
    tables = PAGES["python"].prose.partition("\n## Durations")[0]
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", tables)

    assert words(" ".join(first_cells)) == set(pytest_aitest.__all__)


def test_the_rust_reference_has_the_exported_names():
    table = re.search(r"(?s)\n## Names\n(.*?)\n## ", PAGES["rust"].prose)[1]

    assert set(re.findall(r"`(\w+)`", table)) == rust_names() - {"test"}


def test_every_member_of_a_python_type_is_named():
    named = words(CODE)
    missing = {name: members(kind) - named for name, kind in python_types().items()}

    assert {name: names for name, names in missing.items() if names} == {}


def test_every_member_that_is_named_exists():
    owners = python_types() | {
        "result": pytest_aitest.AgentResult,
        "aitest_run": pytest_aitest.AgentRunner,
        "script": pytest_aitest.Script,
    }
    spans = " ".join(span for page in OURS for span in page.spans)
    pairs = {pair for pair in re.findall(r"(?<![\w./])(\w+)\.(\w+)", spans) if pair[0] in owners}

    assert pairs
    assert {(owner, name) for owner, name in pairs if name not in members(owners[owner])} == set()


def test_every_type_that_is_named_exists():
    spans = [span for page in OURS for span in page.spans]
    named = {name for span in spans for name in re.findall(r"^([A-Z]+[a-z]\w*)(?:$|[(.]|::)", span)}

    assert named - {*pytest_aitest.__all__, *rust_names(), *dir(builtins), *NOT_TYPES} == set()


def test_the_fixtures_and_hooks_are_those_of_the_plugin(pytestconfig):
    table = re.search(r"(?s)\n## Fixtures\n(.*?)\n## ", PAGES["pytest"].prose)[1]
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", table))
    defined = set(re.findall(r"@pytest\.fixture.*\ndef (\w+)", source("python/**/*.py")))

    assert set(re.findall(r"`(\w+)", first_cells)) == defined
    hooks = {name for name in vars(pytestconfig.hook) if name.startswith("pytest_aitest_")}
    assert found(r"\bpytest_aitest_\w+") == hooks
