"""The manual's pages lead to each other, and to files that exist."""

import re

from support.manual.pages import PAGES, Page
from support.paths import ROOT

EVERY_PAGE = [*PAGES.values(), Page(ROOT / "examples/README.md")]


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.path.parent / path if path else page.path
    return target.exists() and (not anchor or anchor in Page(target).anchors)


def test_relative_links_and_anchors_resolve():
    links = [(link, page) for page in EVERY_PAGE for link in page.links if "://" not in link]

    assert links
    assert [(page.name, link) for link, page in links if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in PAGES["README"].links}

    pages = {page.path.relative_to(ROOT).as_posix() for page in PAGES.values()}
    assert pages - linked == {"README.md"}


def test_the_scripts_that_are_named_exist():
    named = {name for page in EVERY_PAGE for name in re.findall(r"\bscripts/[\w-]+", page.text)}

    assert named == {f"scripts/{path.name}" for path in ROOT.glob("scripts/*") if not path.suffix}


def test_every_block_names_its_language():
    """rustdoc would take one that does not for Rust, and the examples' test would pass it over."""
    known = {
        "console",
        "json",
        "markdown",
        "python",
        "rust",
        "ts",
        "js",
        "sh",
        "text",
        "toml",
        "yaml",
    }
    blocks = [(page.name, block) for page in EVERY_PAGE for block in page.blocks()]

    assert [(name, block.line) for name, block in blocks if block.language not in known] == []


def test_every_page_with_rust_is_a_doctest():
    library = (ROOT / "crates/aitest/src/lib.rs").read_text(encoding="utf-8")

    compiled = set(re.findall(r'include_str!\(".*/([\w-]+)\.md"\)', library))

    assert {name for name, page in PAGES.items() if page.blocks("rust")} - compiled == set()
