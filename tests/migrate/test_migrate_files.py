"""Reading suites as people save them, keeping their text, and writing without loss."""

import codecs
import json
import random

import pytest

from support.manual.pages import PAGES
from support.migrate.workshop import MODEL, PROGRAM, check, doing, session, step, suite_of

SUITE = """\
providers:
  - name: mock
    type: OPENAI
    model: gpt-4o
    baseUrl: {{MODEL_URL}}
agents:
  - {name: clerk, provider: mock}
sessions:
  - name: Café
    tests:
      - name: Greets
        prompt: |
          Grüß dich
          name: {{RUN_ID}}
        assertions:
          - type: output_contains
            value: "dich\\nname: "
"""

PIECES = [
    '"',
    "'",
    '"""',
    "\\",
    "\n",
    "\r",
    "\t",
    "{",
    "}",
    "#",
    "%",
    " ",
    "  ",
    "é",
    "日本語",
    "😀",
]
PIECES += ["\u202e", "\u200b", "\u00a0", "\u0301", "\x1b", "\\n", "os", "f", "word " * 9, "x" * 70]


def texts(count, seed):
    """Awkward text of all lengths. No piece follows a `{`, so there is no template."""
    draw = random.Random(seed)
    for _ in range(count):
        pieces = draw.choices(PIECES, k=draw.choice([1, 2, 4, 8, 16]))
        yield "".join(pieces).replace("{", "{.").replace("\\{", "\\.{") + draw.choice(
            ["a", "a\\", 'a"']
        )


def test_the_manuals_example_is_what_the_program_writes(workshop):
    page = PAGES["migrating"]
    page.save_files(workshop.path)
    (migrate, shown), (dry_run, _) = page.commands()
    assert dry_run == "pytest migrated --aitest-dry-run"

    done = workshop.run(PROGRAM, *migrate.split()[1:])

    assert [line for line in done.stdout.splitlines() if line] == shown
    assert workshop.files("migrated")["test_tea.py"] == page.blocks("text")[0].text
    workshop.out = workshop.path / "migrated"
    model = {"OPENAI_API_KEY": "sk-0123456789", "OPENAI_BASE_URL": workshop.model.base_url}
    (outcome,) = workshop.pytest("--aitest-dry-run", **model).values()
    assert outcome.kind == "skipped"
    assert "list_keys" in outcome.message


def test_text_stays_text(workshop):
    awkward = list(texts(20, seed=1))
    sessions = []
    for number, text in enumerate(awkward):
        reads = check("output_contains", value=f"{{{{who}}}} {text} {{{{v{number}}}}}")
        tests = [
            step(text, text, check("output_contains", value=text), description=text),
            step(text, f"Ada {text} {{{{v{number}}}}}", {"anyOf": [{"not": {"not": reads}}]}),
        ]
        sessions.append(session(text, *tests))
    variables = {f"v{number}": text for number, text in enumerate(awkward)} | {"who": "Ada"}
    agent = {"name": awkward[0], "system_prompt": " {{who}} ".join(awkward)}
    workshop.migrate(suite_of(*sessions, variables=variables, agent=agent))

    assert len(workshop.passes()) == 2 * len(awkward)
    assert workshop.conversations()[1::2] == [[text, f"Ada {text} {text}"] for text in awkward]
    assert workshop.conversations("system")[0] == [" Ada ".join(awkward)]


def test_lines_of_every_length_are_laid_out_as_ruff_would(workshop):
    tests = []
    for length in range(1, 100):
        text, name = "x" * length, "v" * length
        words = ("ab " * length)[:length] + "."
        assertions = [
            check("tool_not_called", tool=text),
            check("max_latency_ms", value=f"{{{{{name}}}}}"),
            check("tool_param_equals", tool="t", params={text: f"{{{{{name}}}}}"}),
            {"not": {"allOf": [check("cli_stdout_regex", pattern="日" * length)]}},
            check(words),
        ]
        tests.append(step(text, words + "\n", *assertions, allowed_tools=[text], description=words))
    variables = {"v" * length: ("ab " * length)[:length] for length in range(1, 100)}
    agents = [
        {"name": "a" * n, "provider": "mock", "system_prompt": "b " * n} for n in range(1, 60)
    ]

    workshop.migrate(suite_of(session("s" * 90, *tests), variables=variables, agents=agents))

    assert workshop.files()["test_suite.py"].count("    def test_") == 99


def test_odd_and_colliding_names_each_get_their_own(workshop):
    names = [
        "class",
        "Class",
        "class 2",
        "class!",
        "4o",
        "pytest",
        "request",
        "agent",
        "日本",
        "中文",
    ]
    providers = [MODEL | {"name": name, "model": f"m{n}"} for n, name in enumerate(names)]
    agents = [{"name": name, "provider": name} for name in names]
    odd = {"from": "a", "self": "b", "x-y": "c", "tool": "d"}
    sent = [check("tool_param_equals", tool="t", params={key: odd[key]}) for key in odd]
    tests = [step(name, doing(("t", odd)), *sent) for name in names[:4]]
    workshop.migrate(suite_of(session("class", *tests), providers=providers, agents=agents))

    assert len(workshop.passes()) == 4 * len(names)
    models = [request.body["model"] for request in workshop.model.requests]
    assert models[::8] == [provider["model"] for provider in providers]


def test_scalars_stay_as_they_were_written_and_anchors_work(workshop):
    written = ["1.10", "007", "0x1F", "1e3", "True", "no", "2024-01-15", "1" * 30, "-0.50"]
    variables = "".join(f"  v{number}: {value}\n" for number, value in enumerate(written))
    prompt = " ".join(f"{{{{v{number}}}}}" for number in range(len(written) + 1))
    workshop.migrate(
        f"providers: [{json.dumps(MODEL)}]\nagents: [{{name: é, provider: mock}}]\n"
        f"variables:\n{variables}  v{len(written)}: &price 2.50\n"
        "sessions:\n- name: s\n  tests:\n"
        f"  - &first {{name: one, prompt: '{prompt}'}}\n"
        "  - {<<: *first, name: two}\n"
        "  - {name: three, prompt: *price}\n"
    )

    assert workshop.passes() == ["TestS::test_one", "TestS::test_two", "TestS::test_three"]
    assert workshop.conversations()[-1] == [*[" ".join([*written, "2.50"])] * 2, "2.50"]


def test_a_file_gives_the_same_however_it_was_saved(workshop):
    printed = workshop.migrate(SUITE)
    forms = [
        codecs.BOM_UTF8 + SUITE.encode(),
        SUITE.replace("\n", "\r\n").encode(),
        SUITE.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + SUITE.encode("utf-16-be"),
        SUITE.encode("cp1252"),
        SUITE.replace("    type: ", "\u00a0\u00a0  type:\u00a0").encode(),
        SUITE.replace("baseUrl", "base_url").replace("sessions", "Sessions").encode(),
    ]
    for number, form in enumerate(forms):
        done = workshop.attempt(workshop.write(form), f"out{number}")
        assert done.stdout.replace(f"out{number}", "out") == printed
        assert workshop.files(f"out{number}") == workshop.files()
    assert workshop.passes() == ["TestCafé::test_greets"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("agents: []\nsessions: [a: b\n", "Correct the YAML there."),
        ("sessions: []\nagents: []\nsessions: []\n", "suite.yaml:3: duplicate mapping key"),
        ("", "suite.yaml:1: this file has no tests."),
        ("- a list\n", "this file has no tests."),
        (SUITE.partition("    tests")[0], "A session needs a list of tests."),
        (SUITE[SUITE.index("sessions") :], "migrate the suite's file."),
        ("test_files:\n  - gone.yaml\n", 'suite.yaml:2: the test file "gone.yaml" is neither'),
        (SUITE.replace("agents:", "  - name: mock\nagents:"), 'two providers are named "mock"'),
        (b"a: b\n\x00\x01\x02", "suite.yaml:2: this is not readable text"),
        (SUITE + "#" * 2**20, "larger than the limit of 1 MiB"),
        ("sessions: " + "[" * 500 + "]" * 500, "Correct the YAML there."),
    ],
    ids=range(11),
)
def test_a_file_that_is_no_suite_is_refused_and_nothing_is_written(workshop, content, problem):
    done = workshop.attempt(workshop.write(content))

    assert (done.returncode, done.stdout) == (2, "")
    assert problem in done.stderr
    assert not workshop.out.exists()


def test_a_missing_file_is_named(workshop):
    done = workshop.attempt("gone.yaml")

    assert done.returncode == 2
    assert "cannot read gone.yaml" in done.stderr


def test_variables_that_grow_exponentially_are_listed(workshop):
    variables = {f"v{level}": f"{{{{v{level + 1}}}}}" * 50 for level in range(12)} | {"v12": ""}
    providers = [MODEL | {"model": "{{v0}}"}]
    suite = suite_of(session("s", step("t", "Hi")), providers=providers, variables=variables)

    assert "its variables expand too far" in workshop.migrate(suite)


@pytest.mark.parametrize("name", ["conftest.py", "test_suite.py"])
def test_nothing_is_written_if_a_target_exists(workshop, name):
    workshop.write("mine", f"out/{name}")

    done = workshop.attempt(workshop.write(SUITE))

    assert done.returncode == 2
    assert f"out already has {name}, so nothing was written" in done.stderr
    assert workshop.files() == {name: "mine"}


def test_a_link_to_nowhere_counts_as_a_target(workshop):
    workshop.out.mkdir()
    (workshop.out / "test_suite.py").symlink_to(workshop.path / "elsewhere.py")

    assert workshop.attempt(workshop.write(SUITE)).returncode == 2
    assert [file.name for file in workshop.path.rglob("*.py")] == ["test_suite.py"]


def test_other_files_in_the_folder_are_left_alone(workshop):
    workshop.write("mine", "out/notes.txt")

    printed = workshop.migrate(SUITE)

    assert printed.startswith("Wrote out/conftest.py\nWrote out/test_suite.py\n")
    assert (workshop.out / "notes.txt").read_text() == "mine"


def test_a_file_in_place_of_the_folder_is_refused(workshop):
    workshop.write("mine", "out")

    done = workshop.attempt(workshop.write(SUITE))

    assert done.returncode == 2
    assert "cannot make the folder out" in done.stderr


def test_a_secret_is_moved_out_whatever_its_name(workshop):
    secrets = [
        "hunter2-hunter2",
        "plain words here",
        "Zq7vX2mK9pL4wR8tY3nB",
        "aB3dE6gH9jK2mN5pQ8sT",
    ]
    variables = dict(zip(["PGPASSWORD", "dbPasscode", "sesame"], secrets, strict=False))
    server = {"name": "kv", "type": "stdio", "command": f"aitest serve kv --tenant {secrets[3]}"}
    kept = "3f2b8c1e-9a4d-4e7f-b6a2-5c8d1e0f7a39"
    asks = step("asks", "Use {{PGPASSWORD}} {{dbPasscode}} {{sesame}} {{order}}")

    workshop.migrate(
        suite_of(session("s", asks), servers=[server], variables=variables | {"order": kept})
    )

    written = "".join(workshop.files().values())
    assert ([secret for secret in secrets if secret in written], kept in written) == ([], True)


def test_names_keep_their_letters_in_any_script(workshop):
    workshop.migrate(
        suite_of(session("Größe ändern", step("余额 查询", "Hi"), step("Überblick", "Hi")))
    )

    assert workshop.passes() == [
        "TestGrößeÄndern::test_余额_查询",
        "TestGrößeÄndern::test_überblick",
    ]
