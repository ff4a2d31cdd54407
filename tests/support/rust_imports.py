"""Which file of the engine imports which. A re-export is followed to the name's definition."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .paths import ROOT

SOURCE = ROOT / "crates/aitest/src"
FILES = sorted(SOURCE.rglob("*.rs"))
Module = tuple[str, ...]

# An inline module's `use super` names its own file, and is left out.
_USE = re.compile(r"(?m)^(?! +use super) *(pub(?:\([\w: ]+\))? )?use ([^;]+);")
_COMMENT_OR_TEXT = re.compile(r"""(?s)//[^\n]*|'\\?"'|r(#*)".*?"\1|"(?:[^"\\]|\\.)*\"""")


def module_of(file: Path) -> Module:
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


_FILE_OF = {module_of(file): file for file in FILES}


@cache
def _code(file: Path) -> str:
    """Unit tests are left out, since they may use any part."""
    return _COMMENT_OR_TEXT.sub("", file.read_text(encoding="utf-8")).partition("\nmod tests {")[0]


def _paths(tree: str) -> Iterator[list[str]]:
    """Each path of a `use` tree."""
    groups, path = [[]], []
    for token in re.findall(r"\bas \w+|\w+|[{},]", f"{tree},"):
        if token == "{":
            groups.append(groups[-1] + path)
            path = []
        elif token in ",}":
            if path:
                yield groups[-1] + [name for name in path if name != "self"]
            path = []
            if token == "}":
                groups.pop()
        elif not token.startswith("as "):
            path.append(token)


def _defining_file(module: Module, path: list[str]) -> Path | None:
    """None for a name of another crate."""
    if path[0] == "crate":
        module, path = (), path[1:]
    elif path[0] != "super" and (*module, path[0]) not in _FILE_OF:
        return None
    for name in path:
        if name == "super":
            module = module[:-1]
        elif (*module, name) in _FILE_OF:
            module = (*module, name)
        else:
            uses = _USE.findall(_code(_FILE_OF[module]))
            found = [used for _, tree in uses for used in _paths(tree) if used[-1] == name]
            return _defining_file(module, found[0]) if found else _FILE_OF[module]
    return _FILE_OF[module]


@cache
def imports_of(file: Path) -> frozenset[Path]:
    """The files whose names it uses. To pass a name on with `pub use` is not to use it."""
    code = _code(file)
    paths = [path for public, tree in _USE.findall(code) if not public for path in _paths(tree)]
    imported = {path[-1]: path for path in paths}
    inline = [path.split("::") for path in re.findall(r"\b[a-z_]+(?:::\w+)+", _USE.sub("", code))]
    paths += [[*imported.get(first, [first]), *rest] for first, *rest in inline]
    return frozenset(_defining_file(module_of(file), path) for path in paths) - {None, file}
