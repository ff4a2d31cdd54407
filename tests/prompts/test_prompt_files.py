"""Loading prompts from YAML and Markdown."""

import re
from dataclasses import asdict

import pytest

from pytest_aitest import (
    Agent,
    ConfigError,
    Prompt,
    Script,
    load_prompt,
    load_prompts,
    load_system_prompts,
)

FULL = """\
name: librarian
version: "2.1"
description: Short answers
metadata:
  owner: desk
  shelves: [1, 2]
system_prompt: |
  You lend books.
  Be brief.
prompt: Find {{title}}.
variables:
  title: Emma
"""


@pytest.mark.parametrize("load", [load_prompt, Prompt.from_yaml])
@pytest.mark.parametrize("kind", [str, lambda path: path], ids=["str", "Path"])
def test_a_file_may_hold_both_kinds_of_prompt(write, load, kind):
    assert asdict(load(kind(write("any.yaml", FULL)))) == {
        "name": "librarian",
        "version": "2.1",
        "description": "Short answers",
        "metadata": {"owner": "desk", "shelves": [1, 2]},
        "system_prompt": "You lend books.\nBe brief.\n",
        "prompt": "Find {{title}}.",
        "variables": {"title": "Emma"},
    }


def test_a_file_with_one_key_equals_a_prompt_with_the_defaults(write):
    assert load_prompt(write("terse.yml", "system_prompt: Hush.")) == Prompt("terse", "Hush.")
    assert load_prompt(write("ask.yml", "prompt: Why?")) == Prompt("ask", prompt="Why?")


def test_from_dict_takes_the_keys_of_a_file():
    made = Prompt.from_dict({"name": "a", "system_prompt": "Hush.", "version": 2, "extra": 1})

    assert made == Prompt("a", "Hush.", version="2")


@pytest.mark.parametrize(
    ("data", "missing"), [({"name": "a"}, "system_prompt"), ({"system_prompt": "Hush."}, "name")]
)
def test_from_dict_names_a_missing_field(data, missing):
    with pytest.raises(ValueError, match=missing):
        Prompt.from_dict(data)


def test_a_loaded_prompt_serves_the_agent_and_the_run(aitest_run, write):
    prompt, script = load_prompt(write("p.yaml", FULL)), Script(["found"])

    aitest_run(Agent(script, system_prompt=prompt.system_prompt), prompt)

    assert script.requests[0].system_prompt == "You lend books.\nBe brief.\n"
    assert script.requests[0].messages[0].content == "Find Emma."


def test_a_system_prompt_alone_cannot_be_run(aitest_run):
    with pytest.raises(ConfigError, match="system_prompt"):
        aitest_run(Agent(Script(["unreached"])), Prompt("a", "Hush."))


def test_markdown_is_a_system_prompt_named_after_its_file(write):
    text = "# Role\n\nname: not a key\n\n---\n\nAfter a rule."

    assert load_prompt(write("guide.md", text + "\n")) == Prompt("guide", text)


def test_markdown_may_have_front_matter(write):
    path = write("guide.md", "---\nname: host\nversion: 1.10\nmodel: any\n---\n\nWelcome them.\n")

    assert load_prompt(path) == Prompt("host", "Welcome them.", version="1.10")


def test_a_folder_is_loaded_in_the_order_of_the_names(write, tmp_path):
    write("1.yaml", "name: zebra\nsystem_prompt: Z")
    write("mouse.YML", "system_prompt: M")
    write("ant.md", "A")
    write("question.yaml", "prompt: Q")
    for other in [
        "README.md",
        ".hidden.yaml",
        "._ant.md",
        "~$ant.md",
        "notes.txt",
        "sub/deep.yaml",
    ]:
        write(other, ": not a prompt")

    assert [p.name for p in load_prompts(tmp_path)] == ["ant", "mouse", "question", "zebra"]
    assert load_system_prompts(str(tmp_path)) == {"ant": "A", "mouse": "M", "zebra": "Z"}


def test_two_files_of_one_name_are_both_named(write, tmp_path):
    write("a.md", "A")
    write("b.yaml", "name: a\nsystem_prompt: B")

    with pytest.raises(ConfigError, match=r"a\.md and .*b\.yaml"):
        load_prompts(tmp_path)


@pytest.mark.parametrize("load", [load_prompts, load_system_prompts])
def test_an_empty_folder_is_refused_so_that_no_test_is_silently_skipped(tmp_path, load):
    with pytest.raises(ConfigError, match="holds no"):
        load(tmp_path)


def test_a_folder_with_no_system_prompt_is_refused(write, tmp_path):
    write("question.yaml", "prompt: Q")

    with pytest.raises(ConfigError, match="system"):
        load_system_prompts(tmp_path)


@pytest.mark.parametrize("load", [load_prompt, Prompt.from_yaml, load_prompts, load_system_prompts])
def test_a_missing_path_is_a_file_not_found_error(load):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load("nowhere")


def test_a_relative_path_is_tried_from_the_working_directory_then_the_calling_file(
    write, tmp_path, monkeypatch
):
    write("here/both.md", "from the working directory")
    write("suite/both.md", "from the file")
    write("suite/only/one.md", "from the file")
    monkeypatch.chdir(tmp_path / "here")
    source = "load_prompt('both.md').system_prompt, load_system_prompts('only')"

    found = eval(compile(source, str(tmp_path / "suite/test_it.py"), "eval"))

    assert found == ("from the working directory", {"one": "from the file"})


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "system_prompt"),
        ("name: a\nsytem_prompt: Hush.\n", 1, 'Did you mean "system_prompt"'),
        ("prompt: a\nname: Note: this\n", 2, "mapping"),
        ("name: a\nprompt: one\nprompt: two\n", 3, "duplicate"),
        ("name: a\nprompt:\n  - one\n", 3, "string"),
        ("prompt: a\nvariables:\n\tx: 1\n", 3, "tab"),
        ("prompt: a\nvariables: [x]\n", 2, "map"),
        ("prompt: a\n---\nprompt: b\n", 3, "document"),
        ("prompt: é\n".encode() + b"name: \xff\n", 2, "UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_cause(write, content, line, cause):
    path = write("broken.yaml", content)

    with pytest.raises(ValueError, match=f"(?i){re.escape(str(path))}:{line}: .*{cause}"):
        load_prompt(path)


@pytest.mark.parametrize("key", ["prompt", "system_prompt"])
@pytest.mark.parametrize("text", ["Close bug #12 today", "Note: it's late", "{{who}} is here"])
def test_an_unquoted_line_that_yaml_would_cut_or_refuse_is_read_whole(write, key, text):
    assert getattr(load_prompt(write("p.yaml", f"name: a\n{key}: {text}\n")), key) == text


def test_a_comment_after_a_prompt_is_no_part_of_it(write):
    assert (
        load_prompt(write("p.yaml", "prompt: Add 2 and 2  # expects 4\n")).prompt == "Add 2 and 2"
    )


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(ConfigError, match=r"huge\.md.*1 MiB"):
        load_prompt(write("huge.md", "x" * (2**20 + 1)))


def test_aliases_cannot_blow_a_small_file_up(write):
    levels = [f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 10)]
    path = write("nested.yaml", "\n".join(["prompt: a", "metadata:", "  l0: &l0 [x]", *levels]))

    with pytest.raises(ConfigError, match=r"nested\.yaml"):
        load_prompt(path)


def test_a_file_with_only_a_name_is_an_empty_system_prompt(write):
    path = write("prompts/bare.yaml", "name: baseline\n")
    write("prompts/terse.md", "Be brief.")
    warning = r"bare\.yaml:1: .* stands for an empty system prompt"

    with pytest.warns(UserWarning, match=warning):
        assert load_prompt(path) == Prompt("baseline")
    with pytest.warns(UserWarning, match=warning):
        assert load_system_prompts(path.parent) == {"baseline": "", "terse": "Be brief."}
