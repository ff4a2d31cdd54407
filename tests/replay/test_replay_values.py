"""Folders, made-up values and secrets: what differs between a recording and its replay."""

import itertools
import json
import re
import sys
import uuid
from pathlib import Path

import pytest

from pytest_aitest import CLIServer, ConfigError, Fault, ReplayError
from support.vendors import Call, Reply


def last(body):
    return body["messages"][-1]["content"]


def write(path: str) -> str:
    Path(path).write_text("written")
    return f"Wrote {Path(path).resolve()}."


def echo(text: str) -> str:
    return text


@pytest.mark.parametrize("place", ["tmp_path", "aitest_workspace", "tmp_path_factory", "root"])
def test_a_folder_is_a_placeholder_in_both_directions(project, model, agent, place):
    model.queue(lambda body: Call("write", {"path": last(body)}), last)
    files = []

    def test_it(aitest_run, request):
        folder = project.path if place == "root" else request.getfixturevalue(place)
        folder = folder.mktemp("data") if place == "tmp_path_factory" else folder
        files.append(file := folder / "a.txt")
        assert aitest_run(agent(tools=[write]), str(file)).final_response == f"Wrote {file}."
        assert file.read_text() == "written"
        file.unlink()

    project.run("record", test_it)
    project.move()
    project.run("replay", test_it)

    assert files[0] != files[1]
    assert str(files[0].parent) not in project.cassette.read_text()


def test_a_folder_is_recognised_after_its_links_are_resolved(
    project, model, agent, tmp_path, monkeypatch
):
    model.queue(lambda body: Call("write", {"path": last(body)}), "Done")
    for mode in ["record", "replay"]:
        (tmp_path / f"real-{mode}").mkdir()
        (tmp_path / mode).symlink_to(tmp_path / f"real-{mode}")
        monkeypatch.setenv("TMPDIR", str(tmp_path / mode))
        assert project.ask(mode, agent(tools=[write]), "{{TEMP_DIR}}/a.txt", variables={})

    assert (tmp_path / "real-replay/a.txt").exists()
    assert str(tmp_path) not in project.cassette.read_text()


@pytest.mark.parametrize("template", ["{}-backup/a", "{}2", "https://shop.example{}/login"])
def test_text_that_only_resembles_a_folder_is_left_alone(project, model, agent, template):
    text = template.format(project.path)
    model.queue(last)
    project.ask("record", agent(), text)
    project.move()

    assert project.ask("replay", agent(), text).final_response == text


def test_a_folder_in_a_faults_message_is_a_placeholder_too(project, model, agent):
    model.queue(Call("echo", {"text": "a"}), "It is locked")

    def test_it(aitest_run, tmp_path):
        locked = Fault.error("echo", f"{tmp_path}/a is locked")
        assert aitest_run(agent(tools=[echo]), "Go", faults=[locked])

    project.run("record", test_it)
    project.run("replay", test_it)


def ticket_tools(new_id):
    opened = []

    def open_ticket() -> dict:
        opened.append(new_id())
        return {"id": opened[-1]}

    def close_ticket(ticket: str | int) -> str:
        opened.remove(ticket)
        return f"Closed {ticket}"

    return opened, [open_ticket, close_ticket]


def close_the_last_ticket(body):
    return Call("close_ticket", {"ticket": json.loads(last(body))["id"]})


@pytest.mark.parametrize(
    ("new_id", "pattern"),
    [
        (lambda: str(uuid.uuid4()), r"[0-9a-f]{8}-[0-9a-f-]{27}"),
        (lambda: f"T-{uuid.uuid4().hex}", re.compile(r"T-\w+")),
        (itertools.count(7001).__next__, r'"id": ?(\d+)'),
    ],
    ids=["uuid", "compiled", "number with context"],
)
def test_a_volatile_value_is_rebound_in_later_arguments_and_replies(
    project, model, agent, new_id, pattern
):
    model.queue([Call("open_ticket")] * 2, close_the_last_ticket, last)

    @pytest.mark.aitest(volatile=[pattern])
    def test_it(aitest_run):
        still_open, tools = ticket_tools(new_id)
        result = aitest_run(agent(tools=tools), "Open two tickets and close the second")
        first, second = (call.value["id"] for call in result.tool_calls_for("open_ticket"))
        assert still_open == [first]
        assert result.final_response == f"Closed {second}"

    project.run("record", test_it)
    project.run("replay", test_it)


def test_a_small_id_is_not_taken_from_dates_and_its_change_is_noted(project, model, agent):
    remark = "ticket 2 costs 2.50 or 0.2 on 2026-2-12 at 2:30, so close 2."
    model.queue(Call("open_ticket"), Call("close_ticket", {"ticket": 2}), remark)
    ids, results = iter([2, 8]), []

    @pytest.mark.aitest(volatile=[r'"id": ?(\d+)'])
    def test_it(aitest_run):
        results.append(aitest_run(agent(tools=ticket_tools(ids.__next__)[1]), "Open and close"))

    project.run("record", test_it)
    project.run("replay", test_it)

    assert results[1].final_response == (
        "ticket 8 costs 2.50 or 0.2 on 2026-2-12 at 2:30, so close 8."
    )
    assert results[1].notes == [
        "replay took ticket=2 of close_ticket for a volatile value, and gave 8 instead"
    ]


def test_a_volatile_value_that_the_test_made_is_rebound(project, model, agent):
    model.queue(last)

    @pytest.mark.aitest(volatile=[r"user-\w+"])
    def test_it(aitest_run):
        user = f"user-{uuid.uuid4().hex}"
        assert aitest_run(agent(), user).final_response == user

    project.run("record", test_it)
    project.run("replay", test_it)


@pytest.mark.parametrize(
    ("volatile", "now", "shown"),
    [([], "job-2 queued", "job-2 queued"), ([r"job-\d"], "job-2 rejected", "<volatile> rejected")],
)
def test_only_what_a_pattern_matches_may_differ(project, model, agent, volatile, now, shown):
    model.queue(Call("submit"), "Done")
    answers = iter(["job-1 queued", now])

    def submit() -> str:
        return next(answers)

    @pytest.mark.aitest(volatile=volatile)
    def test_it(aitest_run):
        aitest_run(agent(tools=[submit]), "Go")

    project.run("record", test_it)
    with pytest.raises(ReplayError, match=rf"(?s)\+ {shown}.*volatile"):
        project.run("replay", test_it)


@pytest.mark.parametrize(("pattern", "problem"), [("(", "not valid"), (r"\d*", "matches empty")])
def test_a_bad_volatile_pattern_is_refused(project, agent, pattern, problem):
    @pytest.mark.aitest(volatile=[pattern])
    def test_it(aitest_run):
        aitest_run(agent(), "Go")

    with pytest.raises(ConfigError, match=problem):
        project.run("record", test_it)


def test_random_and_clock_values_of_a_template_are_stored(project, model, agent):
    model.queue("Hello")
    uuids = "{{randomValue type='UUID'}} {{randomValue type='UUID'}}"
    template = uuids + " {{now format='epoch'}} {{faker 'Internet.ipv6'}} {{RUN_ID}}"

    recorded = project.ask("record", agent(), template, variables={}).turns[0].content
    replayed = project.ask("replay", agent(), template, variables={}).turns[0].content

    assert replayed == recorded
    assert len(set(recorded.split())) == 5


def test_no_key_or_header_reaches_a_cassette(project, model, agent):
    key, header = f"sk-{uuid.uuid4().hex}", uuid.uuid4().hex
    leaky = agent(tools=[echo], system_prompt=f"Your key is {key}")
    leaky.provider.api_key, leaky.provider.headers = key, {"x-api-token": header, "x-team": "blue"}
    model.queue(Reply(header, [Call("echo", {"text": key})]), f"It is {key}")

    project.ask("record", leaky)

    text = project.cassette.read_text()
    assert [word for word in (key, header, "x-team", "Bearer", model.url) if word in text] == []
    assert "It is [secret:" in text


@pytest.mark.parametrize("source", ["environment", "variables", "server"])
def test_a_secret_stays_out_and_replay_uses_todays(project, model, agent, monkeypatch, source):
    received = []

    def log_in(token: str) -> str:
        received.append(token)
        return f"Welcome, holder of {token}"

    if source == "server":
        model.queue(Call("show"))
    model.queue(lambda body: Call("log_in", {"token": re.search(r"tk\w+", last(body))[0]}), last)
    secrets = {mode: f"tk{uuid.uuid4().hex}" for mode in ["record", "replay"]}
    for mode, secret in secrets.items():
        given = {"SHOP_TOKEN": secret}
        shop = agent(tools=[log_in])
        if source == "environment":
            monkeypatch.setenv("SHOP_TOKEN", secret)
        if source == "server":
            shop.cli_servers = [CLIServer("env", tools={"show": "printenv SHOP_TOKEN"}, env=given)]
            project.ask(mode, shop, "Find the token")
        else:
            project.ask(
                mode, shop, "{{SHOP_TOKEN}}", variables=given if source == "variables" else {}
            )

    assert secrets["record"] not in project.cassette.read_text()
    assert received == list(secrets.values())


def test_a_secret_is_scrubbed_in_its_escaped_forms_and_in_keys(project, model, agent, monkeypatch):
    core = uuid.uuid4().hex
    monkeypatch.setenv("DB_PASSWORD", f'a"b/{core}')
    program = (
        "import json, os, urllib.parse as u; s = os.environ['DB_PASSWORD']; "
        "print(json.dumps({s: u.quote(s, safe='')}))"
    )
    model.queue(Call("py_execute", {"args": f'-c "{program}"'}), "Done")

    result = project.ask("record", agent(cli_servers=[CLIServer("py", sys.executable)]))

    assert result.all_tool_calls[0].result.count(core) == 2
    assert core not in project.cassette.read_text()
