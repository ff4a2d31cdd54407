"""No file that a suite writes holds a secret, a part of one, or has one in its name."""

import pytest

from support.vendors import LightChat

SECRET = "Zq7vX2mK9pL4wR8tY3nB6cD1fG5hJ0sA-Ue4iOx7"
FLAGS = [
    *("--aitest-json=r.json", "--aitest-html=r.html", "--aitest-md=r.md", "--junit-xml=junit.xml"),
    *("--aitest-mode=record", "--aitest-update-snapshots", "--aitest-save-conversations=always"),
]
HEAD = """
    import pathlib

    KEY = pathlib.Path("../given").read_text()

    def live(**fields):
        return Provider("openai/gpt-6.1", api_base=os.environ["STAND_IN"], api_key="k", **fields)

    @pytest.fixture
    def broken():
        Provider("openai/gpt-6.1", api_key=KEY)
        raise OSError(f"cannot use {KEY}")
"""
SAYS_IT = "def test_it(aitest_run): assert not aitest_run(Agent(live()), KEY)"
SLIPS = {
    **{
        name: (name, SAYS_IT) for name in ["PGPASSWORD", "clientSecret", "db.pass", "npm_authToken"]
    },
    "a fixture's error": (None, "def test_it(aitest_run, broken): pass"),
    "shortened": ("MY_TOKEN", "def test_it(aitest_run): assert KEY == 'x' + KEY[1:-1]"),
    "a local": ("MY_TOKEN", "def test_it(aitest_run, key=KEY * 9): assert not [key]"),
    "printed": ("MY_TOKEN", "def test_it(aitest_run): print(KEY); assert 0"),
    "in trials": (
        "MY_TOKEN",
        "@pytest.mark.aitest(trials=2)\n    def test_it(): assert KEY == 'x'",
    ),
    "a skip": ("MY_TOKEN", "def test_it(aitest_run): pytest.skip(KEY)"),
    "a parameter": (
        "MY_TOKEN",
        (
            "@pytest.mark.parametrize('key', [KEY])\n    def test_it(aitest_run, key): "
            "expect(aitest_run(Agent(live()), 'Hi')).matches_snapshot()"
        ),
    ),
    **{
        f"a server's {words}": (
            None,
            (
                "def test_it(aitest_run): "
                f"aitest_run(Agent(live(), servers=[MCPServer(['false', {words}])]), 'Hi')"
            ),
        )
        for words in [
            "'--api-key', KEY",
            "f'--token={KEY}'",
            "'-H', f'Authorization: Bearer {KEY}'",
        ]
    },
    "a command line": (
        None,
        (
            "def test_it(aitest_run): "
            "aitest_run(Agent(live(), servers=[CLIServer('a', f'echo --pass {KEY}')]), 'Hi')"
        ),
    ),
    "extra_body": (
        None,
        (
            "def test_it(aitest_run): "
            "assert aitest_run(Agent(live(extra_body={'metadata': {'apiKey': KEY}})), 'Hi')"
        ),
    ),
}


@pytest.fixture
def run(suite, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN", serve(LightChat(respond=lambda _: "Hi")).base_url)

    def run(test, secret, *flags):
        (tmp_path / "given").write_text(secret)
        suite.write(HEAD.replace("../given", (tmp_path / "given").as_posix()) + f"\n    {test}\n")
        return suite.run(*flags, "-o", "junit_logging=all", "--showlocals")

    return run


def leaks(suite, secret):
    parts = [secret[start : start + 8] for start in range(len(secret) - 7)]
    written = [
        file
        for file in suite.path.rglob("*")
        if file.is_file() and file.name not in ("stdout", "stderr") and file.suffix != ".pyc"
    ]
    assert {"r.json", "r.html", "r.md", "junit.xml"} <= {file.name for file in written}
    return [file.name for file in written if any(p in file.name + file.read_text() for p in parts)]


@pytest.mark.parametrize(("variable", "test"), SLIPS.values(), ids=SLIPS)
def test_no_file_holds_it(suite, run, monkeypatch, variable, test):
    if variable:
        monkeypatch.setenv(variable, SECRET)

    ran = run(test, SECRET, *FLAGS)

    assert "1 agent test" in ran.stdout.str()
    assert leaks(suite, SECRET) == []


def test_nor_one_that_pytest_has_escaped(suite, run, monkeypatch):
    secret = "Zq7vX2mK\\9pL4wR8t'Y3nB6cD1\"<fG5hJ0sA&"
    monkeypatch.setenv("MY_TOKEN", secret)

    run("def test_it(aitest_run): assert KEY == 'x'", secret, *FLAGS)

    assert leaks(suite, secret) == []


def test_a_cassette_replays_under_another_key_in_extra_body(run):
    run(SLIPS["extra_body"][1], SECRET, "--aitest-mode=record")

    run(SLIPS["extra_body"][1], "none", "--aitest-mode=replay").assert_outcomes(passed=1)
