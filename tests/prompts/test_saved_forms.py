"""Files as editors save them and as people type them load as the clean ones do."""

import codecs

import pytest

from pytest_aitest import Agent, Prompt, Script, load_prompt, load_skill

YAML = """\
name: cafe
description: Orders
variables:
  drink: café
system_prompt: |
  Serve “crème” for 3 €.
  Be brief.
"""
MARKDOWN = "# Café\n\nServe “crème” for 3 €.\nBe brief.\n"
SKILL = "---\nname: cafe\ndescription: Orders at a café\n---\n\n" + MARKDOWN

SAVED = {
    "utf-8": str.encode,
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "two marks": lambda text: codecs.BOM_UTF8 + text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "crlf with a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "crlf converted twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "no last line break": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
    "end-of-file mark": lambda text: f"{text}\x1a".encode(),
}


@pytest.fixture(params=SAVED.values(), ids=SAVED)
def saved(request):
    return request.param


def test_a_yaml_prompt(write, saved):
    assert load_prompt(write("p.yaml", saved(YAML))) == Prompt(
        "cafe",
        "Serve “crème” for 3 €.\nBe brief.\n",
        description="Orders",
        variables={"drink": "café"},
    )


def test_a_markdown_prompt(write, saved):
    assert load_prompt(write("p.md", saved(MARKDOWN))).system_prompt == MARKDOWN.strip()


@pytest.mark.filterwarnings("error")
def test_a_skill_and_its_references(write, saved):
    write("cafe/references/menu.md", saved(MARKDOWN))

    skill = load_skill(write("cafe/SKILL.md", saved(SKILL)))

    assert (skill.name, skill.description) == ("cafe", "Orders at a café")
    assert skill.content == skill.references["menu.md"].strip() == MARKDOWN.strip()


@pytest.mark.parametrize(
    "text",
    [
        "Name: a\nSYSTEM_PROMPT: Hush.\n",
        "name: a\nSystem Prompt: Hush.\n",
        "name: a\nsystem-prompt: Hush.\n",
        "name : a  \nsystem_prompt :   'Hush.'  \n",
        "%YAML 1.2\n---\n# Ours\nname: a  # short\nsystem_prompt: >-\n    Hush.\n...\n",
        '{"name": "a", "system_prompt": "Hush."}',
        "name: a\nsystem_prompt: Hush.\ndescription:\nvariables:\nmetadata: ~\n",
    ],
    ids=["case", "space", "hyphen", "padding", "markers", "json", "empty values"],
)
def test_keys_as_people_type_them(write, text):
    assert load_prompt(write("p.YAML", text)) == Prompt("a", "Hush.")


RETYPED = ["1.10", "007", "0x1F", "1e3", "1_000", "+1", "no", "On", "12:30", "2026-01-31", "1" * 30]


@pytest.mark.parametrize("text", [*RETYPED, "true", ".inf"])
def test_a_text_field_keeps_what_yaml_would_retype(write, text):
    prompt = load_prompt(write("p.yaml", f"name: {text}\nversion: {text}\nsystem_prompt: {text}\n"))

    assert (prompt.name, prompt.version, prompt.system_prompt) == (text, text, text)


@pytest.mark.parametrize("text", RETYPED)
def test_a_variable_reaches_the_model_as_it_was_written(aitest_run, write, text):
    source = "prompt: '{{x}} {{xs.[0]}} {{t.x}}'\nvariables:\n  t: {x: V}\n  xs: [V]\n  x: V\n"

    prompt = load_prompt(write("p.yaml", source.replace("V", text)))

    assert aitest_run(Agent(Script(["ok"])), prompt).turns[0].content == f"{text} {text} {text}"


def test_plain_numbers_and_booleans_keep_their_types(write):
    path = write("p.yaml", "prompt: a\nvariables: {n: 5, x: 1.5, t: true, f: False, s: '5'}\n")

    assert load_prompt(path).variables == {"n": 5, "x": 1.5, "t": True, "f": False, "s": "5"}


@pytest.mark.parametrize("text", ["1.10", "007", "no", "2026-01-31"])
def test_a_skills_fields_keep_what_yaml_would_retype(write, text):
    front = f"name: s\ndescription: {text}\nversion: {text}\ntags: [{text}]"

    about = load_skill(write("s/SKILL.md", f"---\n{front}\n---\nText")).metadata

    assert (about.description, about.version, about.tags) == (text, text, (text,))


def test_a_no_break_space_after_a_key_is_a_space(write):
    prompt = load_prompt(write("p.yaml", "name:\xa0a\nsystem_prompt:\xa0Costs 3\xa0€.\n"))
    skill = load_skill(write("s/SKILL.md", "---\nname: s\ndescription:\xa0Lends\n---\nText"))

    assert (prompt.name, prompt.system_prompt, skill.description) == ("a", "Costs 3\xa0€.", "Lends")


def test_text_that_looks_like_yaml_inside_a_block_is_left_alone(write):
    path = write("p.yaml", "prompt: |\n  Release: 1.10\n\n  - 007\n  name: [1.10] # two\nname: a\n")

    assert load_prompt(path).prompt == "Release: 1.10\n\n- 007\nname: [1.10] # two\n"
