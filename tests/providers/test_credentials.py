"""Cloud credentials, from stand-in programs and token endpoints, and keeping keys out of sight."""

import json
import pickle
import time

import pytest

from pytest_aitest import ConfigError, ProviderError
from support.providers.hosts import error
from support.vendors import Call, Raw, sigv4
from support.vendors.azure_tokens import AzureTokens
from support.vendors.google_tokens import PROJECT, GoogleTokens
from support.vendors.model import API_KEY

ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-lite-v1:0"


@pytest.fixture
def setenv(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


def test_a_service_principals_token_is_kept_until_it_expires(aitest_run, serve, start, setenv):
    tokens = serve(AzureTokens(expires_in=1))
    setenv(tokens.env)
    host = start("azure", "Hello", Call("today"), "Thursday", tokens=tokens)

    assert aitest_run(host.agent(api_key=None), "Hi").success
    tokens.expires_in = 3600
    assert aitest_run(host.agent(api_key=None), "Day?").success

    sent = [request.headers["authorization"].split()[1] for request in host.mock.requests]
    assert sent == [tokens.issued[0], tokens.issued[1], tokens.issued[1]]


def test_a_rejected_service_principal_raises_with_entras_words(aitest_run, serve, start, setenv):
    refusal = Raw(401, {"error": "invalid_client", "error_description": "AADSTS7000215: bad"})
    setenv(serve(AzureTokens(refusal)).env)

    with pytest.raises(ProviderError, match=r"(?s)AADSTS7000215.*AZURE_CLIENT_SECRET"):
        aitest_run(start("azure").agent(api_key=None), "Hi")


def test_azure_without_a_key_asks_az_once(aitest_run, start, stand_in):
    token = {"accessToken": API_KEY, "expires_on": int(time.time()) + 3600}
    calls = stand_in("az", json.dumps(token))
    host = start("azure", Call("today"), "Thursday")

    assert aitest_run(host.agent(api_key=None), "Day?").success

    [arguments] = calls()
    assert "get-access-token --scope https://cognitiveservices.azure.com/.default" in arguments


def test_an_az_that_is_logged_out_is_quoted(aitest_run, start, stand_in):
    stand_in("az", "ERROR: no subscription found", status=1)

    with pytest.raises(ConfigError, match=r"AZURE_API_KEY.*az login.*no subscription found"):
        aitest_run(start("azure").agent(api_key=None), "Hi")


@pytest.mark.parametrize(
    ("name", "publisher"), [("vertex", "google"), ("vertex-claude", "anthropic")]
)
def test_vertex_takes_its_token_and_project_from_a_key_file(
    aitest_run, serve, start, setenv, monkeypatch, tmp_path, name, publisher
):
    tokens = serve(GoogleTokens())
    host = start(name, Call("today"), "Thursday", tokens=tokens)
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    key = tokens.write_key(tmp_path)
    setenv({"GOOGLE_APPLICATION_CREDENTIALS": key, "GOOGLE_CLOUD_LOCATION": "europe-west4"})

    assert aitest_run(host.agent(api_key=None), "Day?").success

    place = f"/projects/{PROJECT}/locations/europe-west4/publishers/{publisher}/"
    assert place in host.mock.requests[0].path
    assert len(tokens.issued) == 1


def test_a_file_that_is_no_key_file_is_named(aitest_run, start, setenv, tmp_path):
    (tmp_path / "wrong.json").write_text("{}")
    setenv({"GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "wrong.json"})

    with pytest.raises(ConfigError, match=r"GOOGLE_APPLICATION_CREDENTIALS.*wrong\.json"):
        aitest_run(start("vertex").agent(api_key=None), "Hi")


@pytest.mark.parametrize(("seconds_left", "asked"), [(3000, 1), (60, 3)])
def test_gclouds_token_is_kept_only_until_it_expires(
    aitest_run, start, stand_in, monkeypatch, seconds_left, asked
):
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_left))
    login = {
        "configuration": {"properties": {"core": {"project": "from-gcloud"}}},
        "credential": {"access_token": API_KEY, "token_expiry": expiry},
    }
    calls = stand_in("gcloud", json.dumps(login))
    host = start("vertex", Call("today"), "Thursday")
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")

    assert aitest_run(host.agent(api_key=None), "Day?").success

    assert "/projects/from-gcloud/" in host.mock.requests[0].path
    assert calls() == ["config config-helper --format=json --quiet"] * asked


def test_a_gcloud_that_is_logged_out_is_quoted(aitest_run, start, stand_in):
    stand_in("gcloud", "ERROR: no active account", status=1)

    with pytest.raises(ConfigError, match=r"GOOGLE_APPLICATION_CREDENTIALS.*no active account"):
        aitest_run(start("vertex").agent(api_key=None), "Hi")


@pytest.mark.parametrize(
    ("name", "headers"),
    [("azure", {"api-key": API_KEY}), ("bedrock", {"Authorization": f"Bearer {API_KEY}"})],
)
def test_a_key_in_a_header_needs_no_cloud_login(aitest_run, start, name, headers):
    assert aitest_run(start(name, "Hello").agent(api_key=None, headers=headers), "Hi").success


@pytest.mark.parametrize("model", ["amazon.nova-lite-v1:0", ARN])
@pytest.mark.parametrize("session", [{}, {"AWS_SESSION_TOKEN": sigv4.SESSION_TOKEN}])
def test_bedrocks_signature_agrees_with_botocores(aitest_run, start, setenv, model, session):
    setenv(sigv4.ENV | session)
    host = start("bedrock", Call("today"), "Thursday")
    options = {"api_key": None, "aws_region_name": None, "headers": {"X-Team": "blue  sky"}}

    assert aitest_run(host.agent(model=f"bedrock/{model}", **options), "Größe?").success

    headers = host.mock.requests[1].headers
    assert headers["authorization"].startswith("AWS4-HMAC-SHA256")
    assert headers.get("x-amz-security-token") == session.get("AWS_SESSION_TOKEN")


def test_an_aws_profile_is_read_through_the_aws_program(aitest_run, start, stand_in, setenv):
    keys = {"Version": 1, "AccessKeyId": sigv4.ACCESS_KEY, "SecretAccessKey": sigv4.SECRET_KEY}
    calls = stand_in("aws", json.dumps(keys))
    setenv({"AWS_PROFILE": "staging"})
    host = start("bedrock", Call("today"), "Thursday", region="eu-west-1")

    assert aitest_run(host.agent(api_key=None, aws_region_name="eu-west-1"), "Day?").success

    assert calls() == ["configure export-credentials --profile staging"]


def test_bedrock_without_credentials_looks_no_further(aitest_run, start, stand_in):
    calls = stand_in("aws", "{}")

    with pytest.raises(ConfigError, match=r"AWS_ACCESS_KEY_ID.*AWS_PROFILE"):
        aitest_run(start("bedrock").agent(api_key=None), "Hi")

    assert calls() == []


def test_anthropic_takes_a_bearer_token_when_it_has_no_key(aitest_run, start, setenv):
    setenv({"ANTHROPIC_AUTH_TOKEN": "test-token-for-a-gateway"})
    host = start("anthropic", "Hello", api_key=None)

    aitest_run(host.agent(api_key=None), "Hi")

    headers = host.mock.requests[0].headers
    assert headers.get("authorization") == "Bearer test-token-for-a-gateway"
    assert "x-api-key" not in headers


def test_a_header_replaces_anthropics_api_version(aitest_run, start):
    host = start("anthropic", "Hello")
    host.mock.check_request = lambda request: None  # The pinned SDK is for the older version.

    aitest_run(host.agent(headers={"Anthropic-Version": "2026-10-21"}), "Hi")

    assert host.mock.requests[0].headers["anthropic-version"] == "2026-10-21"


def test_a_key_that_the_provider_repeats_is_in_no_error_or_result(aitest_run, wire):
    wire.queue(error(400, f"bad key {API_KEY}"), error(401, f"bad key {API_KEY}"))
    agent = wire.agent()

    result = aitest_run(agent, "Hi")
    with pytest.raises(ProviderError, match="bad key") as raised:
        aitest_run(agent, "Hi")

    shown = [agent, agent.provider, result, result.error, raised.value, raised.value.result.error]
    assert "bad key" in result.error
    assert API_KEY not in repr(shown)
    assert API_KEY.encode() not in pickle.dumps(result)


def test_no_credential_reaches_the_terminal_or_a_file(suite, start, stand_in, setenv, tmp_path):
    def repeat(_):
        headers = host.mock.requests[-1].headers
        said = headers.get("api-key") or headers["authorization"]
        return error(429, f"no credit for {said}", type="insufficient_quota")

    host = start("azure", respond=repeat, api_key=None)
    stand_in("az", json.dumps({"accessToken": "hush-from-az-login"}))
    setenv({"AZURE_API_BASE": host.mock.url, "HOUSE": "hush-from-a-variable"})
    suite.write(
        """
        @pytest.mark.parametrize("key", ["${HOUSE}", None])
        def test_it(aitest_run, key):
            aitest_run(Agent(Provider("azure/prod", api_key=key)), "Hi")
        """
    )

    flags = ["--aitest-json=report.json", "--aitest-verbose", "--aitest-save-conversations"]
    ran = suite.run(*flags, "--junitxml=junit.xml", "--showlocals", "--aitest-mode=record")

    ran.assert_outcomes(failed=2)
    assert "no credit for" in json.dumps(suite.report())
    files = [*suite.path.rglob("*"), *(tmp_path / "tmpdir").rglob("*")]
    assert [path for path in files if path.is_file() and b"hush-" in path.read_bytes()] == []
    assert "hush-" not in ran.stdout.str() + ran.stderr.str()
