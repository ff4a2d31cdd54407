"""Providers, servers, settings and secrets."""

import json

import pytest

from support.migrate.workshop import COMMAND, MODEL, check, doing, session, step, suite_of

HELLO = session("s", step("t", "Hi"))

PROBE = """
    import dataclasses, json, pathlib

    def test_probe(request):
        found = {name: dataclasses.asdict(request.getfixturevalue(name)) for name in %r}
        pathlib.Path("found.json").write_text(json.dumps(found, default=str))
"""


def assert_fixtures(workshop, expected, **env):
    """Each named fixture has at least these fields."""
    workshop.write(PROBE % list(expected), "out/test_probe.py")
    workshop.passes("-k", "test_probe", **env)
    found = json.loads((workshop.path / "found.json").read_text())
    assert {name: {key: found[name][key] for key in expected[name]} for name in found} == expected


def test_each_key_of_the_set_up_reaches_its_field(workshop):
    printed = workshop.migrate("""
        variables: {site: "http://127.0.0.1:{{PORT}}"}
        providers:
          - name: gpt
            type: OPENAI
            model: gpt-4o
            token: {{KEY}}  # as agent-benchmark's manual writes it
            baseUrl: "{{site}}/v1"
            rate_limits: {rpm: 60, tpm: 9000}
            retry: {retry_on_429: true}
          - name: az
            type: AZURE
            model: d
            version: 2025-01-01
            auth_type: api_key
            token: "{{AZ}}"
          - {name: entra, type: AZURE, model: d, auth_type: entra_id, retry: {retry_on_429: false}}
          - {name: claude, type: ANTHROPIC, model: c, retry: {retry_on_429: true, max_retries: 7}}
          - name: aws
            type: AMAZON-ANTHROPIC
            model: c
            location: eu-north-1
            token: "{{AWS_ACCESS_KEY_ID}}"
            secret: "{{AWS_SECRET_ACCESS_KEY}}"
          - {name: google, type: GOOGLE, model: "{{MODEL}}"}
          - {name: vertex, type: VERTEX, model: g}
          - {name: groq, type: GROQ, model: openai/oss}
        servers:
          - {name: local, type: stdio, command: "{{RUN}} -v", server_delay: 45s, process_delay: 1s}
          - {name: old, type: sse, url: "{{site}}/sse", headers: ["X-Who: a: b", "Cookie: {{C}}"]}
          - {name: new, type: http, url: "{{site}}/mcp"}
          - name: git
            type: cli
            command: git
            shell: bash
            working_dir: /srv
            tool_prefix: vcs
            help_commands: [git help -a]
          - {name: ls, type: cli, command: ls, tools_from_cli: false}
          - {name: quiet, type: cli, command: ls, disable_help_auto_discovery: true}
          - {name: older, type: cli, command: ls, help_command: ls -h}
          - {name: oldest, type: cli, tools: [{name: status, command: git status}]}
        settings: {verbose: true, max_iterations: 4, tool_tool_timeout: 2m}
        agents:
          - {name: plain, provider: gpt}
          - name: own
            provider: claude
            settings: {verbose: false, max_iterations: 9, tool_timeout: 5s}
            clarification_detection: {enabled: true, level: error, judge_provider: $self}
        sessions: [{name: s, tests: [{name: t, prompt: Hi}]}]
    """)

    assert "Everything was carried over." in printed
    site = "http://127.0.0.1:${PORT}"
    gpt = {"model": "openai/gpt-4o", "api_key": "${KEY}", "api_base": f"{site}/v1"}
    git = {"shell": "bash", "cwd": "/srv", "tool_prefix": "vcs", "help_flag": "help -a"}
    wait = {"strategy": "WaitStrategy.READY", "timeout_ms": 45000}
    wait |= {"pattern": None, "tools": None, "seconds": None}
    detection = {"enabled": True, "level": "ClarificationLevel.ERROR", "judge_model": None}
    expected = {
        "gpt_provider": gpt | {"rpm": 60, "tpm": 9000, "max_retries": 3},
        "az_provider": {"model": "azure/d", "api_version": "2025-01-01", "api_key": "${AZ}"},
        "entra_provider": {"api_key": None, "max_retries": 0},
        "claude_provider": {"model": "anthropic/c", "max_retries": 7},
        "aws_provider": {"model": "bedrock/c", "aws_region_name": "eu-north-1", "api_key": None},
        "google_provider": {"model": "gemini/${MODEL}"},
        "vertex_provider": {"model": "vertex_ai/g"},
        "groq_provider": {"model": "groq/openai/oss"},
        "local_server": {"command": "node s.js -v", "wait": wait, "server_delay": 1},
        "old_server": {"transport": "sse", "headers": {"X-Who": "a: b", "Cookie": "${C}"}},
        "new_server": {"transport": "streamable-http", "url": f"{site}/mcp", "name": "new"},
        "git_server": git | {"discover_help": True, "timeout": 120},
        "ls_server": {"tool_prefix": "cli", "discover_help": True, "help_flag": "--help"},
        "quiet_server": {"discover_help": False},
        "older_server": {"discover_help": True, "help_flag": "-h"},
        "oldest_server": {"command": None, "tools": {"status": "git status"}},
        "plain_agent": {"name": "plain", "verbose": True, "max_turns": 4, "tool_timeout": 120},
        "own_agent": {"verbose": False, "max_turns": 9, "tool_timeout": 5}
        | {"clarification_detection": detection},
    }
    assert_fixtures(workshop, expected, RUN="node s.js")


def test_what_has_no_counterpart_is_listed_with_its_line(workshop):
    workshop.write("agents: []\nsessions: [{name: s, tests: [{name: t, prompt: Hi}]}]", "t.yaml")
    printed = workshop.migrate("""
        test_files: [t.yaml]
        criteria: {success_rate: 0.57}
        ai_summary: {enabled: true, judge_provider: v}
        providers:
          - name: v
            type: VERTEX
            model: g
            project_id: mine
            location: europe-north1
            credentials_path: key.json
            temperature: 0
          - {name: aws, type: AMAZON-ANTHROPIC, model: c, secret: "{{OTHER}}"}
          - {name: odd, type: COHERE, model: c}
        servers:
          - name: x
            type: cli
            command: x
            tools_from_cli: true
            help_commands: [x --help, x sub --help]
        agents: [{name: a, provider: v, skil: {path: p}}]
        settings:
          max_iterations: many
          test_delay: soon
    """)

    expected = [
        ("suite.yaml:2", "--aitest-min-pass-rate=57%"),
        ("suite.yaml:3", "--aitest-summary-model"),
        ("suite.yaml:8", "GOOGLE_CLOUD_PROJECT"),
        ("suite.yaml:9", "GOOGLE_CLOUD_LOCATION"),
        ("suite.yaml:10", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("suite.yaml:11", 'the key "temperature" is unknown'),
        ("suite.yaml:12", "AWS_SECRET_ACCESS_KEY"),
        ("suite.yaml:13", 'type "COHERE" is unknown'),
        ("suite.yaml:18", "tools_from_cli has no counterpart"),
        ("suite.yaml:19", "description="),
        ("suite.yaml:20", 'Did you mean "skill"?'),
        ("suite.yaml:22", '"max_iterations" is not a whole number'),
        ("suite.yaml:23", '"test_delay" is not a duration'),
        ("t.yaml:1", "only in the suite's own file"),
    ]
    notes = printed.partition("Not carried over:\n")[2].splitlines()
    for note, (place, advice) in zip(notes, expected, strict=True):
        assert note.startswith(f"  {place}: ")
        assert advice in note


def test_an_agent_that_cannot_be_made_fails_only_its_own_tests(workshop):
    agents = [
        {"name": "fine", "provider": "mock"},
        {"name": "lost", "provider": "nobody"},
        {"name": "unserved", "provider": "mock", "servers": ["pipe"]},
    ]
    printed = workshop.migrate(suite_of(HELLO, agents=agents, servers=[{"name": "pipe"}]))

    fine, lost, unserved = workshop.pytest().values()

    assert (fine.kind, lost.kind, unserved.kind) == ("passed", "error", "error")
    for text in (lost.message, printed):
        assert 'no provider named "nobody"' in text
    assert "Write its MCPServer" in unserved.message


def test_tools_of_an_older_file_run(workshop):
    tools = [{"name": "answer", "command": f"{COMMAND} kv calculate '6*7'"}]
    asked = step("t", doing(("answer", {})), check("cli_stdout_contains", value="42"))
    servers = [{"name": "old", "type": "cli", "shell": "bash", "tools": tools}]
    workshop.migrate(suite_of(session("s", asked), servers=servers))

    assert workshop.passes() == ["TestS::test_t"]


def test_secrets_go_to_the_environment(workshop):
    remote = {"name": "shop", "type": "http", "url": "http://me:hush-3@127.0.0.1/?api_key=hush-4"}
    remote["headers"] = ["Authorization: Bearer hush-5", "X-Api-Key: hush-6", "Cookie: {{jar}}"]
    local = {"name": "tool", "type": "cli", "command": "DB_PASSWORD=hush-7 t --token 'hush-8' -v"}
    providers = [
        MODEL | {"token": "sk-hush-0123456789", "secret": "hush-1"},
        {"name": "broken", "token": "hush-2"},
        MODEL | {"name": "pasted", "token": "{{sk-hush-12}}"},
        MODEL | {"name": "joined", "token": "sk-hush-13-0123456789{{END}}"},
        {"name": "aws", "type": "AMAZON-ANTHROPIC", "model": "c", "token": "hush-11"},
    ]
    variables = {"jar": "{{inner}}", "inner": "hush-9", "admin_token": "hush-10"}
    leak = check("output_regex", pattern="(sk-hush-0123456789")
    suite = suite_of(
        session("s", step("t", "Use sk-hush-0123456789"), step("u", "Hi", leak)),
        servers=[remote, local],
        agent={"servers": []},
        providers=providers,
        variables=variables,
    )

    printed = workshop.migrate(suite)

    assert "hush" not in printed + "".join(workshop.files().values())
    assert printed.count("a secret is written out here") == 14
    assert "Put it in the environment as MOCK_API_KEY." in printed
    workshop.passes("-k", "test_t", MOCK_API_KEY="sk-from-outside", ADMIN_TOKEN="admin")
    assert workshop.model.requests[0].headers["authorization"] == "Bearer sk-from-outside"
    assert workshop.conversations() == [["Use sk-from-outside"]]


def test_a_secret_is_known_by_its_format_or_its_place(workshop):
    tail = "hush" + "A1" * 16
    marks = ["sk-", "sk-ant-api03-", "ghp_", "github_pat_", "gsk_", "xoxb-", "AIza", "sk_live_"]
    keys = [mark + tail for mark in marks] + [f"eyJ{tail}.eyJ{tail}.{tail}", "AKIAHUSH" + "A" * 12]
    keys += ["x://me:hush@127.0.0.1", f"{{{{hf_{tail}}}}}"]
    keys += ["-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----"]
    commands = [
        't --header "X-Api-Key: hush-1" -H "Authorization: Basic hush-2"',
        """t --config '{"apiKey":"hush-3"}' --password "two hush-4" --key hush-5""",
        f"GITHUB_PAT=hush-6 MAPS_KEY=6{tail} t http://127.0.0.1/?sig=hush-7",
    ]
    servers = [{"name": f"s{n}", "type": "stdio", "command": c} for n, c in enumerate(commands)]
    variables = {"odd": f"npm_{tail}", "db_pass": "hush-8", "maps_key": f"9{tail}"}
    tests = [step(key, f"Use {key}", check("output_not_contains", value=key)) for key in keys]
    providers = [MODEL | {"token": f"{{{{gho_{tail}}}}}"}]

    printed = workshop.migrate(
        suite_of(session("s", *tests), servers=servers, variables=variables, providers=providers)
    )

    assert "hush" not in (printed + "".join(workshop.files().values())).lower()
    assert "as ODD_SECRET." in printed


def test_what_only_resembles_a_secret_stays(workshop):
    command = "npx vault-token serve --max-tokens 5 --sort-key name"
    variables = {"test_key": "greeting", "library": "sk-learn-for-the-rest-of-us", "length": "3"}
    variables["page_token"] = "{{randomValue length=3}}"
    servers = [{"name": "s", "type": "stdio", "command": command}]

    printed = workshop.migrate(suite_of(HELLO, servers=servers, variables=variables))

    assert "Everything was carried over." in printed


def test_a_secret_does_not_take_a_name_that_holds_another(workshop):
    providers = [MODEL | {"token": "hush-1"}, MODEL | {"name": "b", "token": "{{MOCK_API_KEY}}"}]
    providers.append(MODEL | {"name": "c", "token": "{{C_TOKEN}}"})
    workshop.migrate(suite_of(HELLO, providers=providers, variables={"C_TOKEN": "hush-2"}))

    names = {"mock": "MOCK_API_KEY_2", "b": "MOCK_API_KEY", "c": "C_TOKEN"}
    expected = {f"{name}_provider": {"api_key": f"${{{key}}}"} for name, key in names.items()}
    assert_fixtures(workshop, expected)


@pytest.mark.parametrize("rest", [": x", '"', "\n\t- x"])
def test_an_error_in_the_yaml_does_not_quote_a_token(workshop, rest):
    done = workshop.attempt(workshop.write(f'providers:\n  - token: "sk-hush-0123456789"{rest}\n'))

    assert done.returncode == 2
    assert "suite.yaml:" in done.stderr
    assert "hush" not in done.stderr


def test_a_migrated_suite_replays_without_its_key(workshop):
    providers = [MODEL | {"token": "{{key}}"}]
    tests = session("s", step("t", "Hi {{who}}", check("output_contains", value="{{who}}")))
    variables = {"key": "{{MODEL_KEY}}", "who": "Ada"}
    workshop.migrate(suite_of(tests, providers=providers, variables=variables))
    workshop.passes("--aitest-mode=record", MODEL_KEY="sk-0123456789")

    assert workshop.passes("--aitest-mode=replay") == ["TestS::test_t"]
    assert len(workshop.model.requests) == 1
