"""What the tests of real hosts share."""

HOSTS = ["claude-code", "codex", "gemini-cli", "opencode"]
