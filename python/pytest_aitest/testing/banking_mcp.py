"""The bank MCP server: the same as `aitest serve bank`."""

from pytest_aitest import _cli

if __name__ == "__main__":
    raise SystemExit(_cli.run("serve", "bank"))
