"""The engine's folders import in one order, and no files import one another in a circle."""

import graphlib

import pytest

from support.rust_imports import FILES, SOURCE, imports_of, module_of

# Each may import only those on the lines above it.
ORDER = [
    ["support"],
    ["record"],
    ["stats"],
    ["wire"],
    ["results"],
    ["settings"],
    ["model", "prompt"],
    ["tools"],
    ["agent"],
    ["check", "judge"],
    ["replay", "fault"],
    ["run"],
    ["gateway"],
    ["host"],
    ["lab", "lint"],
    ["simulation", "report", "writer"],
    ["experiment"],
    ["harness", "bridge", "opaque"],
    ["demo", "migrate"],
    ["cli"],
    ["main"],
]
RANK = {folder: rank for rank, folders in enumerate(ORDER) for folder in folders}
MODULES = [file for file in FILES if module_of(file)]


def folder_of(file):
    return module_of(file)[0]


def name_of(file):
    return file.relative_to(SOURCE).as_posix()


def test_every_folder_has_a_place_in_the_order():
    assert set(map(folder_of, MODULES)) == set(RANK)


def test_a_folder_imports_only_those_above_it():
    against_the_order = [
        f"{name_of(file)} imports {name_of(used)}"
        for file in MODULES
        for used in imports_of(file)
        if folder_of(used) != folder_of(file) and RANK[folder_of(used)] >= RANK[folder_of(file)]
    ]
    assert against_the_order == []


def test_no_files_import_one_another_in_a_circle():
    graph = {name_of(file): set(map(name_of, imports_of(file))) for file in MODULES}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" is imported by ".join(circle.args[1]))


@pytest.mark.parametrize(
    ("file", "used"),
    [
        ("lab/plan.rs", "run/request.rs"),
        ("lab/plan.rs", "lab/state.rs"),
        ("lab/plan.rs", "support/error.rs"),
        ("lab/plan.rs", "support/secret_names.rs"),
        ("bridge/dispatch.rs", "run/session.rs"),
    ],
)
def test_an_import_is_followed_to_the_file_that_defines_the_name(file, used):
    assert SOURCE / used in imports_of(SOURCE / file)


def test_each_file_opens_with_a_line_on_its_job():
    silent = [file for file in FILES if not file.read_text(encoding="utf-8").startswith("//! ")]
    assert list(map(name_of, silent)) == []


def test_the_lab_stays_small():
    files = [file for file in MODULES if folder_of(file) == "lab"]
    assert 0 < sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files) < 1500
