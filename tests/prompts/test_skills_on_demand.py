"""`Agent(skills=[...])`, and the files of a skill outside its references."""

import pytest

from pytest_aitest import Agent, ConfigError, Script, SkillError, call, expect, load_skill

pytestmark = pytest.mark.filterwarnings("error")

LOAD = call("load_skill", name="baking")


@pytest.fixture
def skills(write):
    write("baking/forms.md", "Fill it in.")
    write("baking/references/flour.md", "Use rye.")
    write("baking/scripts/weigh.py", "import sys\nopen('out.txt', 'w').write(repr(sys.argv[1:]))")
    write("baking/.env", "KEY=hidden")
    write("baking/logo.png", b"\x89PNG\r\n\x1a\n\0\0")
    write("baking/node_modules/a/index.js", "noise")
    bodies = {"baking": "Knead well.", "brewing": "Boil first."}
    front = "---\nname: {0}\ndescription: All about {0}\n---\n{1}"
    return [write(f"{name}/SKILL.md", front.format(name, bodies[name])).parent for name in bodies]


@pytest.fixture
def play(aitest_run, skills):
    return lambda *steps, **fields: aitest_run(
        Agent(Script([*steps, "."]), skills=skills, **fields), "Go"
    )


def test_only_names_and_descriptions_are_shown_until_one_is_loaded(play):
    result = play(LOAD)

    assert (
        "- baking: All about baking\n- brewing: All about brewing" in result.effective_system_prompt
    )
    assert "Knead" not in result.effective_system_prompt + str(vars(result.available_tools[0]))
    assert result.all_tool_calls[0].result == (
        "Knead well.\n\nThe files of this skill:\nforms.md\nscripts/weigh.py\nreferences/flour.md"
    )
    assert result.skills_used == ["baking"]
    expect(result).used_skill("baking").never_used_skill("brewing")
    with pytest.raises(AssertionError, match=r'(?s)"brewing" to be used.*call 1, load_skill'):
        expect(result).used_skill("brewing")
    with pytest.raises(AssertionError, match='"baking" not to be used'):
        expect(result).never_used_skill("baking")


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("forms.md", "Fill it in."),
        ("./references/flour.md", "Use rye."),
        (".env", None),
        ("logo.png", None),
        ("../brewing/SKILL.md", None),
    ],
)
def test_any_text_file_that_is_not_hidden_can_be_read(play, path, content):
    result = play(call("read_skill_file", name="baking", path=path))

    assert result.all_tool_calls[0].result == content
    assert result.skills_used == (["baking"] if content else [])


@pytest.mark.parametrize(
    ("name", "content"), [("forms.md", "Fill it in."), ("flour.md", "Use rye.")]
)
def test_those_files_are_offered_under_skill_too(aitest_run, skills, name, content):
    script = Script(
        [call("list_skill_references"), call("read_skill_reference", filename=name), "."]
    )

    listed, read = aitest_run(Agent(script, skill=skills[0]), "Go").all_tool_calls

    assert (listed.value, read.result) == (["flour.md", "forms.md", "scripts/weigh.py"], content)


def test_a_script_runs_in_the_workspace_only_if_allowed(play):
    weigh = call("run_skill_script", name="baking", path="scripts/weigh.py", args=["a b", "$(id)"])

    assert play(weigh).all_tool_calls[0].error_code == "not_found"
    result = play(weigh, skill_scripts=True)

    expect(result).no_errors().used_skill("baking").file_contains("out.txt", "['a b', '$(id)']")


def test_a_script_outside_the_skill_does_not_run(play):
    result = play(call("run_skill_script", name="baking", path="/bin/true"), skill_scripts=True)

    assert "was not found" in result.all_tool_calls[0].error


@pytest.mark.parametrize("check", ["used_skill", "never_used_skill"])
def test_a_check_on_a_skill_that_could_not_be_used_is_refused(aitest_run, play, skills, check):
    with pytest.raises(ConfigError, match='Did you mean "baking"'):
        getattr(expect(play()), check)("bakng")
    with pytest.raises(ConfigError, match="always in the system prompt"):
        getattr(expect(aitest_run(Agent(Script(["."]), skill=skills[0]), "Go")), check)("baking")


def test_settings_that_cannot_work_are_refused(aitest_run, skills):
    with pytest.raises(ConfigError, match='two skills named "baking"'):
        aitest_run(Agent(Script([]), skills=[skills[0]] * 2), "Go")
    with pytest.raises(ConfigError, match="give it skills"):
        aitest_run(Agent(Script([]), skill=skills[0], skill_scripts=True), "Go")
    with pytest.raises(ConfigError, match=r"Agent.skills"):
        Agent(Script([]), skills=skills[0])


@pytest.mark.parametrize(
    "more",
    [
        "argument-hint: [year] [form]",
        "argument-hint: [a] [b]\n\n# about\nallowed-tools: Bash(git add: *), Read",
        "paths: **/*.py",
        "metadata:\n\tauthor: us",
        "author: @someone\nhint: [unclosed",
        "when_to_use: Use when: it rains\n  or it's cold",
    ],
)
def test_front_matter_that_hosts_accept_loads(write, more):
    file = write("tax/SKILL.md", f"---\nname: tax\n{more}\ndescription: Files a return\n---\nBody")

    assert load_skill(file).description == "Files a return"


@pytest.mark.parametrize("description", ["**Bold** start", '"Quoted" start, it\'s said'])
def test_a_description_that_is_no_yaml_is_read_as_text(write, description):
    file = write("tax/SKILL.md", f"---\nname: tax\ndescription: {description}\n---\nBody")

    with pytest.warns(UserWarning, match=r"SKILL\.md:3: the description is not valid YAML"):
        assert load_skill(file).description == description


def test_a_quote_that_is_never_closed_stays_an_error(write):
    with pytest.raises(SkillError, match="Correct the YAML"):
        load_skill(write("tax/SKILL.md", '---\nname: tax\ndescription: "Files\n---\nBody'))
