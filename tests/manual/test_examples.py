"""The manual's Python blocks run. docs/contributing.md gives the rules."""

import ast
import re
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.gateway.frameworks import QUIET
from support.manual.model import respond
from support.manual.pages import PAGES
from support.vendors.model import API_KEY

# Examples take relative paths from the working directory.
CONFTEST = """
@pytest.fixture(autouse=True)
def in_the_folder_of_its_page(request, monkeypatch):
    monkeypatch.chdir(request.path.parent)
"""


@pytest.fixture
def anthropic(serve, monkeypatch):
    from support.vendors.anthropic_messages import AnthropicMessages

    monkeypatch.setenv("ANTHROPIC_BASE_URL", serve(AnthropicMessages(respond=respond)).base_url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)


@pytest.fixture
def ports(monkeypatch):
    """Ours, for those that the examples name. On 8000 they expect a running server."""
    monkeypatch.setenv("SHOP_TOKEN", "shop-token-0123456789")
    command = ["aitest", "serve", "kv", "--transport", "streamable-http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as shop:
        try:
            running = re.search(r":(\d+)/mcp", shop.stderr.readline())[1]
            with socket.create_server(("127.0.0.1", 0)) as probe:
                free = str(probe.getsockname()[1])
            yield {"8000": running, "8931": free}
        finally:
            shop.kill()


def joined(blocks):
    """One module, in which each line has the number that it has in the page."""
    source = ""
    for block in blocks:
        source += "\n" * (block.line - 1 - source.count("\n")) + block.text
    return source


def save(page, folder, ports):
    folder.mkdir()
    page.save_files(folder)
    if blocks := [block for block in page.blocks("python") if not block.file]:
        (folder / f"test_{folder.name}.py").write_text(joined(blocks), encoding="utf-8")
    for path in filter(Path.is_file, folder.rglob("*")):
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"(?:(?<=127\.0\.0\.1:)|(?<=--port ))\d+", lambda port: ports[port[0]], text)
        path.write_text(text, encoding="utf-8")


def defined_tests(source):
    functions = ast.FunctionDef | ast.AsyncFunctionDef
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, functions)]
    return {node.name for node in nodes if node.name.startswith("test_")}


def passed_tests(junit):
    return {
        (case.get("classname").partition(".")[0], case.get("name").partition("[")[0])
        for case in ElementTree.parse(junit).iter("testcase")
        if not {"failure", "error", "skipped"} & {child.tag for child in case}
    }


@pytest.mark.usefixtures("openai", "anthropic", "programs")
def test_every_python_block_runs(suite, ports, monkeypatch):
    for variable, value in QUIET.items():
        monkeypatch.setenv(variable, value)
    # tests/hosts runs the page that starts coding agents.
    folders = {f"{name.replace('-', '_')}_md": PAGES[name] for name in PAGES if name != "hosts"}
    for folder, page in folders.items():
        save(page, suite.path / folder, ports)
    # A name may be undefined on a path that a passing test does not take, or a test be redefined.
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F401,F811,F821"]
    assert suite.pytester.run(*ruff).ret == 0
    suite.write(CONFTEST, "conftest.py")

    run = suite.run("--strict-markers", "--junitxml=junit.xml", "--aitest-print-analysis-prompt")

    assert run.ret == 0
    assert passed_tests(suite.path / "junit.xml") == {
        (folder, test)
        for folder, page in folders.items()
        for block in page.blocks("python")
        for test in defined_tests(block.text)
    }
    # The hook of docs/reference/pytest.md.
    run.stdout.fnmatch_lines(["In five lines, say which tool descriptions to change."])


@pytest.mark.parametrize("name", sorted(name for name in PAGES if PAGES[name].blocks("python")))
def test_no_python_block_goes_unused(name):
    """A block has a test or a hook, or is a file or defines a name that another block uses."""
    blocks = PAGES[name].blocks("python")
    for block in blocks:
        if defined_tests(block.text) or "def pytest_" in block.text:
            continue
        defined = re.findall(r"(?m)^(?:def |async def |class |(?=\w+ = ))(\w+)", block.text)
        names = [Path(block.file).stem] if block.file else defined
        others = "".join(other.text for other in blocks if other is not block)
        assert set(names) & set(re.findall(r"\w+", others)), f"line {block.line} is never run"
