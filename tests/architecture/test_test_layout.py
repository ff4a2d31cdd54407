"""What tests share is in tests/support, so nothing imports a test file or a conftest."""

import ast

from support.paths import TESTS


def is_test_module(name):
    return name == "conftest" or name.startswith("test_")


def imports_in(file):
    """Imports inside strings are left out, since they belong to the suites that tests write."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or ""
            yield from (f"{module}.{alias.name}".lstrip(".") for alias in node.names)


def test_nothing_imports_a_test_file_or_a_conftest():
    files = [
        file
        for file in TESTS.rglob("*.py")
        if is_test_module(file.stem) or file.is_relative_to(TESTS / "support")
        if not file.is_relative_to(TESTS / "counterparts")
    ]
    found = [
        f"{file.relative_to(TESTS)} imports {name}"
        for file in sorted(files)
        for name in imports_in(file)
        if any(map(is_test_module, name.split(".")))
    ]
    assert found == []
