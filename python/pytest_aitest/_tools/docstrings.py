"""The description and the parameter notes in a Google, NumPy or Sphinx docstring."""

import re
import textwrap

_PARAMETER_HEADINGS = "Args|Arguments|Parameters|Keyword Args|Keyword Arguments"
_HEADINGS = f"{_PARAMETER_HEADINGS}|Returns|Yields|Raises"

_FIRST_SECTION = re.compile(
    rf"^(?:(?:{_HEADINGS})(?::$|\n-+$)|:(?:param|returns?|raises)\b)", re.MULTILINE
)
# Each takes the indented lines that follow as a part of its match.
_GOOGLE_SECTION = re.compile(rf"^(?:{_PARAMETER_HEADINGS}):\n((?: .*\n|\n)*)", re.MULTILINE)
_NUMPY_SECTION = re.compile(r"^Parameters\n-+\n((?:(?!.*\n-+\n).*\n)*)", re.MULTILINE)
_GOOGLE_ENTRY = re.compile(r"^(\w+) *(?:\(.*?\))?:(.*\n(?: .*\n)*)", re.MULTILINE)
_NUMPY_ENTRY = re.compile(r"^(\w+)(?: *:.*)?\n((?: .*\n)+)", re.MULTILINE)
_SPHINX_ENTRY = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*\n(?: .*\n)*)", re.MULTILINE)


def parse(docstring: str) -> tuple[str, dict[str, str]]:
    text = docstring + "\n"
    entries = _SPHINX_ENTRY.findall(text)
    for section in _GOOGLE_SECTION.findall(text):
        entries += _GOOGLE_ENTRY.findall(textwrap.dedent(section))
    for section in _NUMPY_SECTION.findall(text):
        entries += _NUMPY_ENTRY.findall(section)
    description = _FIRST_SECTION.split(text, maxsplit=1)[0].strip()
    return description, {name: " ".join(note.split()) for name, note in entries}
