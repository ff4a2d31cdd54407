"""`aitest report --otlp`, read with OpenTelemetry's own types."""

import json
import shutil
import socket

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from support.paths import ROOT
from support.reports.collector import Collector, accepted, attributes, from_json, traces
from support.vendors import Raw


@pytest.fixture
def project(project, finished):
    shutil.copy(finished("traced").path / "report.json", project.path)
    return project


def sent(project, *words):
    with Collector() as collector:
        project.aitest("report", "report.json", "--otlp", collector.url, *words)
    return collector


def by_test(collector):
    return {root.name.partition("::")[2]: root for root in traces(collector.exports())}


def test_a_run_is_a_tree_of_requests_calls_and_sub_agents(project):
    collector = sent(project)

    aide = {"invoke_agent aide": ["chat script", "execute_tool wait", "chat script"]}
    lead = [
        "chat script",
        {"execute_tool aide": [aide]},
        "chat script",
        "execute_tool jam",
        "chat script",
    ]
    assert by_test(collector)["test_delegates"].outline() == {
        "test_traced.py::test_delegates": [
            {"invoke_agent lead": lead},
            {"invoke_agent judge": ["chat script"]},
        ]
    }
    assert {request.path for request in collector.requests} == {"/v1/traces"}


def test_spans_have_the_times_at_which_things_happened(project, finished):
    root = by_test(sent(project))["test_delegates"]

    began, ended = json.loads(finished("traced").text("waited.json"))
    (waited,) = (span for span in root.walk() if span.name == "execute_tool wait")
    # Stored times are rounded.
    slack = 0.002
    assert waited.start - slack <= began < ended <= waited.end + slack
    for span in root.walk():
        for child in span.children:
            assert span.start - slack <= child.start <= child.end <= span.end + slack, child.name


def test_requests_and_calls_follow_the_conventions(project):
    (run,) = by_test(sent(project))["test_live"].children
    asked, called, _ = run.children

    assert run.fields["gen_ai.agent.name"] == "keeper"
    assert asked.name == "chat gpt-5-mini"
    assert asked.fields.items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.usage.input_tokens", 1000),
        ("gen_ai.usage.output_tokens", 100),
    }
    assert asked.fields["gen_ai.response.finish_reasons"] == ["tool_call"]
    assert called.fields.items() >= {
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "list_keys"),
        ("mcp.method.name", "tools/call"),
    }


def test_checks_verdicts_and_outcomes_are_evaluations(project):
    tests = by_test(sent(project))

    def labels(span):
        named = "gen_ai.evaluation.name", "gen_ai.evaluation.score.label"
        return {tuple(map(evaluation.get, named)) for evaluation in span.evaluations}

    assert labels(tests["test_delegates"].children[0]) == {
        ("called", "fail"),
        ("llm_assert", "pass"),
    }
    assert labels(tests["test_delegates"]) == {("test", "fail")}
    assert labels(tests["test_live"]) == {("test", "pass")}


def test_what_failed_has_the_status_of_an_error(project):
    tests = by_test(sent(project))

    def errors(root):
        failed = [span for span in root.walk() if span.raw.status.code == Status.STATUS_CODE_ERROR]
        return {span.name.split()[0]: span.fields["error.type"] for span in failed}

    assert errors(tests["test_live"]) == {}
    assert errors(tests["test_outage"])["chat"] == "503"
    assert errors(tests["test_delegates"]) == {
        "test_traced.py::test_delegates": "failed",
        "execute_tool": "tool_error",
    }


def test_each_trial_is_a_trace(project):
    roots = [root for root in traces(sent(project).exports()) if "repeated" in root.name]

    assert [root.fields["aitest.trial"] for root in roots] == [1, 2, 3]


def test_content_is_left_out_unless_asked_for(project):
    without, whole = (
        b"".join(request.content for request in sent(project, *words).requests)
        for words in ([], ["--otlp-content"])
    )

    assert b"private" not in without
    for kind in ["rules", "prompt", "task", "note", "result", "error", "answer", "reason"]:
        assert f"private {kind}".encode() in whole
    assert b"key-of-the-traced-suite" not in whole


def test_a_long_text_is_cut_and_stays_json(project):
    (run,) = by_test(sent(project, "--otlp-content"))["test_repeated"].children

    (message,) = json.loads(run.fields["gen_ai.input.messages"])
    assert message["role"] == "user"
    assert 19_000 < len(message["parts"][0]["content"]) < 21_000


@pytest.mark.parametrize("name", ["traces.json", "out/traces.jsonl"])
def test_a_file_holds_what_a_collector_is_sent(project, name):
    for _ in range(2):
        ran = project.aitest("report", "report.json", "--otlp", name, "--otlp-content")

    written = traces(map(from_json, project.text(name).splitlines()))
    assert written == traces(sent(project, "--otlp-content").exports())
    assert f"6 traces written to {name}" in ran.stdout


def test_the_traces_do_not_overwrite_a_report(project):
    before = project.text("report.json")

    ran = project.aitest("report", "report.json", "--otlp", "report.json", status=2)

    assert "would overwrite report.json" in ran.stderr
    assert project.text("report.json") == before


@pytest.mark.parametrize("name", ["report-1.json", "journal-1.jsonl"])
def test_files_of_the_first_release_get_estimated_times(project, name):
    stored = ROOT / "crates/aitest/tests/formats" / name

    ran = project.aitest("report", stored, "--otlp", "traces.json")

    roots = traces([from_json(project.text("traces.json"))])
    assert "estimated" in ran.stdout
    assert {root.fields["aitest.estimated_times"] for root in roots} == {True}
    assert all(1.7e9 < root.start <= root.end for root in roots)


def test_the_usual_variables_name_the_service_and_authorise(project):
    project.env |= {
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": "vcs.ref.head.name=main",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20collector-token-123",
    }
    with Collector(Raw(401, "collector-token-123 has expired")) as collector:
        ran = project.aitest("report", "report.json", "--otlp", f"{collector.url}/in", status=2)

    (request,), (export,) = collector.requests, collector.exports()
    assert (request.path, request.headers["authorization"]) == ("/in", "Bearer collector-token-123")
    assert attributes(export.resource_spans[0].resource) == {
        "service.name": "shop",
        "vcs.ref.head.name": "main",
    }
    assert "has expired" in ran.stderr
    assert "collector-token-123" not in ran.stderr


def test_a_busy_collector_is_asked_again(project):
    with Collector(Raw(503, headers={"retry-after": "0"})) as collector:
        project.aitest("report", "report.json", "--otlp", collector.url)

    refused, again = collector.exports()
    assert refused == again


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Raw(404), "usually ends in /v1/traces"),
        (Raw(200, "<html>Jaeger</html>", {"content-type": "text/html"}), "a web page"),
        (
            accepted(partial_success={"rejected_spans": 2, "error_message": "too old"}),
            "it rejected 2 of the spans: too old",
        ),
    ],
)
def test_traces_that_did_not_arrive_are_an_error_and_cost_no_report(project, answer, said):
    with Collector(answer) as collector:
        words = ["--otlp", collector.url, "--html", "page.html"]
        ran = project.aitest("report", "report.json", *words, status=2)

    assert said in ran.stderr
    assert (project.path / "page.html").exists()


def test_a_wrong_address_names_the_fix(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        down = project.aitest("report", "report.json", "--otlp", f"http://{address}", status=2)
        bare = project.aitest("report", "report.json", "--otlp", address, status=2)

    assert "usually 4318" in down.stderr
    assert "http://" in bare.stderr
    assert not (project.path / address).exists()
