"""`aitest try` shows one run, and keeps it as a test."""

import json

from support.vendors import Call, LightChat, Raw

BANK = ["--", "aitest", "serve", "bank"]
BALANCE = Call("get_balance", {"account": "savings"})


def test_it_prints_the_transcript(project, serve):
    project.use(serve(LightChat(BALANCE, "You have $3,000.")))

    lines = project.aitest("try", "What is in savings?", *BANK).stdout.splitlines()

    assert [line.split()[0] for line in lines[:4]] == ["user", "call", "ok", "agent"]
    assert 'get_balance(account="savings")' in lines[1]
    assert "done · 2 replies" in lines[4]


def test_a_saved_test_replays_and_fails_when_the_model_does_otherwise(project, serve):
    model = project.use(serve(LightChat(BALANCE, "You have $3,000.")))

    project.aitest("try", "What is in savings?", "--save", "tests/test_it.py", *BANK)

    assert 'called("get_balance", account="savings")' in project.text("tests/test_it.py")
    assert "1 passed" in project.run("pytest", "--aitest-mode=replay", "--aitest-strict").stdout
    model.queue(BALANCE, "You have $30.")
    assert "1 failed" in project.run("pytest").stdout
    assert (
        "exists already"
        in project.aitest("try", "Hi", "--save=tests/test_it.py", *BANK, status=2).stderr
    )


def test_a_server_comes_from_a_hosts_file_and_keeps_its_secrets_there(project, serve):
    project.use(serve(LightChat(BALANCE, "Enough.")))
    bank = {
        "command": "aitest",
        "args": ["serve", "bank"],
        "env": {"BANK_TOKEN": "token-0123456789"},
    }
    project.save("mcp.json", {"mcpServers": {"bank": bank, "other": {"command": "other"}}})
    words = ["try", "What is in savings?", "--save=test_it.py", "--json", "--config=mcp.json"]

    assert "It has: bank, other" in project.aitest(*words, status=2).stderr
    tried = json.loads(project.aitest(*words, "--server=bank").stdout)

    assert (tried["final_response"], tried["requests"]) == ("Enough.", 2)
    assert "token-0123456789" not in "".join(map(project.text, tried["files"]))
    assert "1 passed" in project.run("pytest", "--aitest-mode=replay").stdout


def test_a_run_that_fails_is_not_saved(project, serve):
    project.use(serve(LightChat(Raw(400, {"error": {"message": "too long"}}))))

    ran = project.aitest("try", "Hello there", "--save=test_it.py", *BANK, status=1)

    assert "too long" in ran.stdout
    assert not (project.path / "test_it.py").exists()


def test_it_needs_a_model_and_a_known_language(project):
    assert ".py" in project.aitest("try", "Hi", "--save=it.txt", *BANK, status=2).stderr
    del project.env["AITEST_MODEL"]
    assert "--model" in project.aitest("try", "Hi", *BANK, status=2).stderr
