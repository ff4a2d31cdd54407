"""A host reads nothing of the user's, and leaves nothing behind."""

import json

CANARY = "CANARY-7f3a"
MEMORY_FILES = [
    "AGENTS.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/rules/mine.md",
    ".codex/AGENTS.md",
    ".config/opencode/AGENTS.md",
    ".gemini/GEMINI.md",
]
SKILL_FOLDERS = [".agents", ".claude", ".codex", ".config/opencode", ".gemini", ".opencode"]


def test_the_users_home_is_not_read_even_if_the_workspace_is_in_it(
    suite, tmp_path, host, monkeypatch
):
    home = tmp_path / "home"
    skill = f"---\nname: canary-7f3a\ndescription: {CANARY}\n---\nSing."
    files = dict.fromkeys(MEMORY_FILES, CANARY)
    files |= {f"{folder}/skills/canary-7f3a/SKILL.md": skill for folder in SKILL_FOLDERS}
    files |= {".git/HEAD": "ref: refs/heads/main\n", "tmp/.keep": ""}
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    folders = {"HOME": "", "TMPDIR": "tmp", "XDG_CONFIG_HOME": ".config", "GEMINI_CLI_HOME": ""}
    for name, folder in (
        folders | {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}
    ).items():
        monkeypatch.setenv(name, str(home / folder))
    suite.write(f"""
        def test_it(aitest_run):
            assert aitest_run(Agent(Script(["Hi."]), host={host!r}), "Hello").success
        """)

    suite.run("--aitest-json=report.json").assert_outcomes(passed=1)

    said = json.dumps(suite.report())
    assert str(home / "tmp") in said or "<aitest:" in said
    assert CANARY.lower() not in said.lower()
    assert {str(path.relative_to(home)) for path in home.rglob("*") if path.is_file()} == set(files)
