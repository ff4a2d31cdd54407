"""Reads the manual's Markdown."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support.paths import ROOT

_FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
_FILE_NAME = re.compile(r"`([\w./-]+\.\w+)`:\s*\Z")


@dataclass
class Block:
    language: str
    text: str
    #: Where the text begins in its page.
    line: int
    #: The name that the sentence before it gives.
    file: str | None


@dataclass
class Page:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def prose(self) -> str:
        return _FENCE.sub("", self.text)

    @cached_property
    def spans(self) -> list[str]:
        """What stands between backticks in the prose."""
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    @cached_property
    def links(self) -> list[str]:
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", self.prose))

    @cached_property
    def anchors(self) -> set[str]:
        """As GitHub makes them from the headings."""
        headings = re.findall(r"^#+ (.+)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def blocks(self, *languages: str) -> list[Block]:
        found = []
        for fence in _FENCE.finditer(self.text):
            named = _FILE_NAME.search(self.text, 0, fence.start())
            line = self.text.count("\n", 0, fence.start(2)) + 1
            found.append(Block(fence[1], textwrap.dedent(fence[2]), line, named and named[1]))
        return [block for block in found if not languages or block.language in languages]

    def commands(self) -> list[tuple[str, list[str]]]:
        """Each command of the shell blocks, with the lines that it is shown to print."""
        found: list[tuple[str, list[str]]] = []
        for block in self.blocks("sh", "console"):
            for line in filter(None, block.text.replace("\\\n", " ").splitlines()):
                if block.language == "sh" or line.startswith("$ "):
                    found.append((line.removeprefix("$ "), []))
                else:
                    found[-1][1].append(line)
        return found

    def save_files(self, folder: Path) -> None:
        for block in self.blocks():
            if block.file:
                (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                (folder / block.file).write_text(block.text, encoding="utf-8")


PAGES = {page.name: page for page in map(Page, [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])}
