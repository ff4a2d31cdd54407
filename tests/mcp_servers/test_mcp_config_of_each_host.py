"""`MCPServer.from_config` on each host's own form, with its placeholders and inputs."""

import json

import pytest

from pytest_aitest import ConfigError, MCPServer, call

pytestmark = pytest.mark.filterwarnings("error")

SHOP = {"command": "shop", "args": ["--open"], "env": {"A": "1"}}
FORMS = {
    ".mcp.json": {"shop": SHOP},
    ".claude-plugin/plugin.json": {"name": "tools", "mcpServers": {"shop": SHOP}},
    ".vscode/settings.json": {"editor.tabSize": 2, "mcp": {"servers": {"shop": SHOP}}},
    "settings.json": {"mcp.servers": {"shop": SHOP}},
    ".devcontainer/devcontainer.json": {
        "customizations": {"vscode": {"mcp": {"servers": {"shop": SHOP}}}}
    },
    ".amp/settings.json": {"amp.mcpServers": {"shop": SHOP}},
    ".zed/settings.json": {
        "context_servers": {
            "shop": {"command": {"path": "shop", "args": ["--open"], "env": {"A": 1}}}
        }
    },
    "manifest.json": {"name": "shop", "server": {"type": "node", "mcp_config": SHOP}},
    "opencode.jsonc": {
        "mcp": {
            "shop": {"type": "local", "command": ["shop", "--open"], "environment": {"A": "1"}},
            "off": {"type": "local", "command": ["off"], "enabled": False},
        }
    },
    ".codex/config.toml": 'model = "m"\n[mcp_servers.shop]\ncommand = "shop"\nargs = ["--open"]\n'
    '[mcp_servers.shop.env]\nA = "1"\n',
    "continue.yaml": "mcpServers:\n- name: shop\n  command: shop\n  args: [--open]\n  env: {A: 1}",
    "goose.yaml": "extensions:\n  shop: {type: stdio, cmd: shop, args: [--open], envs: {A: 1}}\n",
}


@pytest.fixture
def project(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def load(project):
    def load(name, content, **options):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return MCPServer.from_config(path, **options)

    return load


@pytest.fixture
def about(play, puppet, load):
    """What a server of this entry is started with."""

    def start(name, entry, beside=None, **options):
        program, *args = puppet().command
        entry = entry | {"command": program, "args": [*args, *entry.get("args", [])]}
        place = "mcp" if name.startswith("opencode") else "mcpServers"
        server = load(name, {place: {"shop": entry}} | (beside or {}), **options)["shop"]
        return lambda: play.one(server, call("about", variables=["A", "B"])).value

    return start


@pytest.mark.parametrize("name", FORMS)
def test_each_hosts_form_gives_the_same_server(load, name):
    assert load(name, FORMS[name]) == {
        "shop": MCPServer(["shop"], ["--open"], {"A": "1"}, name="shop")
    }


def test_a_plugin_may_name_the_file_that_has_its_servers(load):
    servers = load("servers.json", {"shop": SHOP})

    assert load(".claude-plugin/plugin.json", {"mcpServers": "./servers.json"}) == servers


@pytest.mark.parametrize(
    ("name", "placeholder"),
    [
        (".mcp.json", "CLAUDE_PLUGIN_ROOT"),
        (".claude-plugin/plugin.json", "CLAUDE_PLUGIN_ROOT"),
        (".vscode/mcp.json", "workspaceFolder"),
        (".kiro/settings/mcp.json", "workspaceFolder"),
        ("gemini-extension.json", "extensionPath"),
    ],
)
def test_a_placeholder_means_the_files_project(about, project, name, placeholder):
    here = f"${{{placeholder}}}"

    facts = about(name, {"args": [f"{here}${{/}}a", f"${here}"], "cwd": here})()

    assert (facts["args"], facts["cwd"]) == ([f"{project}/a", here], str(project))


def test_a_placeholder_reads_as_filled_and_yields_to_a_variable(about, load, project, monkeypatch):
    shown = load("a.json", {"shop": {"command": "${workspaceFolder}/shop"}})["shop"]
    start = about(".mcp.json", {"args": ["${workspaceFolder}"]})
    monkeypatch.setenv("workspaceFolder", "/set/later")

    assert shown.command == [f"{project}/shop"]
    assert start()["args"] == ["/set/later"]


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("opencode.json", "{env:SHOP}{env:NOT_SET}", "open"),
        ("opencode.json", "{file:word.txt}", "${kept}"),
        (".gemini/settings.json", "$SHOP", "open"),
        (".mcp.json", "$SHOP {env:SHOP}", "$SHOP {env:SHOP}"),
    ],
)
def test_a_hosts_own_way_to_name_a_variable(about, project, monkeypatch, name, written, meant):
    monkeypatch.setenv("SHOP", "open")
    project.mkdir()
    (project / "word.txt").write_text("${kept}\n")

    assert about(name, {"env": {"A": written}})()["env"]["A"] == meant


def test_inputs_are_filled_as_text_or_from_their_defaults(about):
    entry = {"env": {"A": "${input:word}", "B": "${input:port}"}}
    declared = {"inputs": [{"id": "word"}, {"id": "port", "default": "80"}]}

    facts = about(".vscode/mcp.json", entry, declared, inputs={"word": "${HOME}"})()

    assert facts["env"] == {"A": "${HOME}", "B": "80"}


def test_a_missing_input_is_refused_by_name_and_holds_up_no_other_server(load, play):
    far = {"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${input:token}"}}

    with pytest.raises(ConfigError, match='needs the input "token"'):
        load("mcp.json", {"servers": {"far": far}})
    servers = load("mcp.json", {"servers": {"far": far, "shop": SHOP}})
    with pytest.raises(ConfigError, match='needs the input "token"'):
        play(servers["far"])


def test_an_env_file_is_read_below_the_entrys_own_variables(about, project):
    project.mkdir()
    (project / ".env").write_bytes(b'\xef\xbb\xbf# ours\r\nA=file\r\nexport B="two words"\r\n')

    facts = about(".vscode/mcp.json", {"envFile": "${workspaceFolder}/.env", "env": {"A": "own"}})()

    assert facts["env"] == {"A": "own", "B": "two words"}


def test_codexs_settings_of_a_remote_server_are_honoured(load, play, remote, monkeypatch):
    host = remote()
    monkeypatch.setenv("SHOP_TOKEN", "token-0123456789")
    settings = f"""[mcp_servers.far]
        url = "{host.origin}/mcp"
        bearer_token_env_var = "SHOP_TOKEN"
        http_headers = {{ X-One = "1" }}
        env_http_headers = {{ X-Two = "SHOP_TOKEN" }}
        enabled_tools = ["echo"]
        startup_timeout_sec = 90
    """
    server = load("config.toml", settings)["far"]

    result = play(server)

    sent = [host.exchanges[0].headers[name] for name in ("authorization", "x-one", "x-two")]
    assert sent == ["Bearer token-0123456789", "1", "token-0123456789"]
    assert ([tool.name for tool in result.available_tools], server.wait.timeout_ms) == (
        ["echo"],
        90000,
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"headersHelper": "./token.sh"}, '"headersHelper" is ignored'),
        ({"evn": {"A": "1"}}, 'Did you mean "env"'),
        ({"excludeTools": ["rm"]}, "allowed_tools"),
        ({"oauth": {"clientId": "me"}}, "aitest login"),
        ({"envFile": "missing.env"}, "envFile was not read"),
        ({"args": ["${command:pickFolder}"]}, "only its editor can fill"),
    ],
)
def test_what_is_not_honoured_gets_a_warning(load, more, words):
    with pytest.warns(UserWarning, match=words):
        assert list(load("mcp.json", {"mcpServers": {"shop": SHOP | more}})) == ["shop"]


def test_a_server_that_cannot_be_used_is_left_out_with_a_warning(load):
    with pytest.warns(UserWarning, match=r'"far": the type "ws" is unknown.*left out'):
        servers = load("mcp.json", {"mcpServers": {"far": {"type": "ws"}, "shop": SHOP}})

    assert list(servers) == ["shop"]


def test_broken_toml_is_placed_without_quoting_it(load):
    with pytest.raises(ConfigError, match=r"not valid TOML: .* on line 2") as failure:
        load("config.toml", "[mcp_servers.a]\ntoken = hunter2hunter2\n")

    assert "hunter2" not in str(failure.value)
