"""`aitest report` merges shards, and names the place at which a file is damaged."""

import json

import pytest

from support.reports.project import PROGRAM, obey
from support.vendors import LightChat


def test_shards_merge_into_the_report_of_the_whole(shop, project):
    whole = shop.load()
    first = whole | {"tests": whole["tests"][:3], "duration_ms": 1000}
    second = whole | {"tests": whole["tests"][3:], "duration_ms": 500}

    merged = project.merged(first, second | {"timestamp": "2020-01-01T00:00:00Z"})

    for key in ("tests", "summary", "analysis"):
        assert merged[key] == whole[key]
    assert (merged["timestamp"], merged["duration_ms"]) == ("2020-01-01T00:00:00Z", 1500)


def test_a_test_that_comes_again_replaces_its_first_record(graded, project):
    merged = project.merged(graded(a="script-fail", b="script-pass"), graded(a="script-pass"))

    assert [test["outcome"] for test in merged["tests"]] == ["passed", "passed"]


def test_shards_that_ran_one_test_with_different_models_keep_both(project, serve):
    project.use(serve(LightChat(respond=obey)))
    for size in ("mini", "nano"):
        project.pytest(
            "matrix", f"--aitest-model=openai/gpt-5-{size}", f"--aitest-json={size}.json"
        )

    merged = project.merged(project.load("mini.json"), project.load("nano.json"))

    models = [test["agent_result"]["model"] for test in merged["tests"]]
    assert models == ["openai/gpt-5-mini"] * 2 + ["openai/gpt-5-nano"] * 2
    assert [len(case["cells"]) for case in merged["analysis"]["cases"]] == [2, 2]


def test_an_empty_shard_adds_nothing(shop, project):
    assert project.merged(shop.load() | {"tests": []}, shop.load())["tests"] == shop.load()["tests"]


def test_the_old_name_of_the_program_writes_every_format(shop, project):
    outputs = ["--html", "out/a.html", "--md", "out/a.md", "--json", "out/a.json"]

    ran = project.run(PROGRAM.with_name("pytest-aitest-report"), shop.journal(), *outputs)

    assert ran.returncode == 0, ran.stderr
    for name in outputs[1::2]:
        assert "expected a call to order" in project.text(name)
        assert name in ran.stdout


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    ],
    ids=["bom", "utf-16", "crlf", "sorted on one line"],
)
def test_a_report_is_read_however_it_was_saved(shop, project, save):
    (project.path / "saved.json").write_bytes(save(shop.text("report.json")))

    project.aitest("report", "saved.json", "--json", "report.json")

    assert project.load()["summary"] == shop.load()["summary"]


def test_keys_from_a_later_release_are_ignored(shop, project):
    whole = shop.load()
    later = whole | {"mood": 1, "tests": [test | {"mood": 1} for test in whole["tests"]]}

    assert project.merged(later)["tests"] == whole["tests"]


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda text: "\n".join(text.splitlines()[:40]), "line 40"),
        (lambda text: text.replace("\n", "\n<<<<<<< HEAD\n", 1), "merge conflict at line 2"),
        (lambda text: text.replace('"outcome": "failed"', '"outcome": "faled"'), "tests[2]"),
        (lambda text: text.replace('"record":', '"recrod":', 1), "tests[0].runs[0]"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "upgrade"),
        (lambda text: "", "empty"),
        (lambda text: "<!doctype html><html></html>", "HTML"),
        (lambda text: "[1, 2]", "format_version"),
        (lambda text: '{"format_version": 1}', "missing"),
    ],
    ids=["cut", "conflict", "value", "key", "newer", "nothing", "page", "list", "bare"],
)
def test_a_damaged_report_is_refused_with_the_place(shop, project, damage, named):
    (project.path / "bad.json").write_text(damage(shop.text("report.json")), encoding="utf-8")

    ran = project.aitest("report", shop.journal(), "bad.json", "--md", "out.md", status=2)

    assert "bad.json" in ran.stderr
    assert named in ran.stderr
    assert not (project.path / "out.md").exists()


def test_a_damaged_line_within_a_journal_is_named(shop, project):
    lines = shop.journal().read_text().splitlines(keepends=True)
    (project.path / "bad.jsonl").write_text(lines[0] + lines[1][:50] + "\n" + lines[2])

    assert "bad.jsonl:2" in project.aitest("report", "bad.jsonl", status=2).stderr


@pytest.mark.parametrize(
    ("words", "named"), [(["absent.json"], "absent.json"), ([], "no journal")], ids=["file", "none"]
)
def test_a_missing_input_is_an_error(project, words, named):
    # The nearest one is read, so one in a folder above would otherwise decide.
    (project.path / ".aitest").mkdir()

    assert named in project.aitest("report", *words, status=2).stderr


def test_an_unwritable_output_is_an_error(shop, project):
    ran = project.aitest("report", shop.journal(), "--md", "pytest.ini/out.md", status=2)

    assert "pytest.ini" in ran.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["test_broken.py"],
        ["test_broken.py", "--continue-on-collection-errors", "-k", "scripted"],
        ["test_absent.py"],
    ],
    ids=["stopped", "continued", "mistyped"],
)
def test_a_shard_that_lost_tests_fails_the_merged_pass_rate(finished, project, words):
    whole = finished("namesakes").journal()
    (project.path / "test_broken.py").write_text("import no_such_module")
    project.pytest("namesakes", *words, "--aitest-json=broken.json")
    project.aitest("report", whole, "--min-pass-rate=0")

    ran = project.aitest("report", whole, "broken.json", "--min-pass-rate=0", status=1)

    assert "stopped before all of its tests had run" in ran.stderr


@pytest.mark.parametrize(("flag", "name"), [("--html", "shard.json"), ("--json", "test_it.py")])
def test_a_flag_that_lacks_its_path_does_not_overwrite_the_next_file(shop, project, flag, name):
    (project.path / name).write_text("precious")

    ran = project.aitest("report", flag, name, shop.journal(), status=2)

    assert f"would overwrite {name}" in ran.stderr
    assert project.text(name) == "precious"


def test_a_cassette_is_told_from_a_report(project):
    cassette = project.save("taped.json", {"format_version": 1, "test": "test_it", "runs": []})

    assert "not a report" in project.aitest("report", cassette, status=2).stderr


def test_a_baseline_is_not_overwritten_by_the_report_that_is_held_against_it(shop, project):
    baseline = project.save("main.json", shop.load())

    ran = project.aitest(
        "report", shop.journal(), "--baseline", baseline, "--json", baseline, status=2
    )

    assert "would overwrite the baseline" in ran.stderr
