"""The key-value store as a command-line tool: the same as `aitest kv`."""

from pytest_aitest import _cli

if __name__ == "__main__":
    raise SystemExit(_cli.run("kv"))
