"""The tools under test: plain functions on one folder."""

from pathlib import Path

from pytest_aitest import ToolError, tool


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    @tool(read_only=True)
    def list_files(self) -> list[str]:
        """Lists every file, by its path from the top of the folder."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in files)

    @tool(read_only=True)
    def read_file(self, path: str) -> str:
        """Reads a text file."""
        return self._existing(path).read_text(encoding="utf-8")

    def write_file(self, path: str, content: str) -> str:
        """Writes a new text file.

        Args:
            path: Where to write it. Missing folders are made.
            content: The whole text.
        """
        self._vacant(path).write_text(content, encoding="utf-8")
        return f"wrote {path}"

    def move_file(self, source: str, destination: str) -> str:
        """Moves a file.

        Args:
            source: The file's path now.
            destination: Its new path, with the file's name. Missing folders are made.
        """
        self._existing(source).rename(self._vacant(destination))
        return f"moved {source} to {destination}"

    def _inside(self, path: str) -> Path:
        place = (self.root / path).resolve()
        if not place.is_relative_to(self.root):
            raise ToolError("outside", f"{path} is outside the folder.")
        return place

    def _existing(self, path: str) -> Path:
        if not (place := self._inside(path)).is_file():
            raise ToolError("not_found", f"There is no file {path}.")
        return place

    def _vacant(self, path: str) -> Path:
        if (place := self._inside(path)).exists():
            raise ToolError("exists", f"{path} exists already.")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
