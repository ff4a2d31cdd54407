"""Loading Agent Skills, and what they give an agent."""

import re

import pytest

from pytest_aitest import Agent, Script, Skill, SkillError, SkillMetadata, call, load_skill

# A warning that a test does not expect is a failure.
pytestmark = pytest.mark.filterwarnings("error")

FRONT = "name: baking\ndescription: Bakes bread"


@pytest.fixture
def folder(write):
    """`folder(front, body)` writes the skill `baking`, and returns its folder."""

    def make(front=FRONT, body="Knead well."):
        return write("baking/SKILL.md", f"---\n{front}\n---\n\n{body}\n").parent

    return make


@pytest.fixture
def read(aitest_run, folder, write):
    """Has an agent ask for a reference."""
    write("baking/references/flour.md", "Use rye.")
    write("baking/references/ovens/gas.txt", "Mark 7.")
    write("private.md", "Not a reference.")

    def run(filename):
        script = Script([call("read_skill_reference", filename=filename), "done"])
        return aitest_run(Agent(script, skill=folder()), "Go").all_tool_calls[0]

    return run


@pytest.mark.parametrize("load", [load_skill, Skill.from_path])
@pytest.mark.parametrize("ending", ["", "/", "/SKILL.md"])
def test_a_skill_loads_from_its_folder_or_its_file(folder, load, ending):
    path = folder(f"{FRONT}\nversion: 2.0.1\nlicense: MIT\ntags:\n  - food\n  - home")

    about = SkillMetadata("baking", "Bakes bread", "2.0.1", "MIT", ("food", "home"))
    assert load(f"{path}{ending}") == Skill(path, about, "Knead well.")


def test_the_fields_of_the_specification_and_unknown_ones_are_taken(folder):
    extra = "compatibility: Needs an oven\nallowed-tools: Bash(git:*) Read\nmine: [1]"

    skill = load_skill(folder(f"{FRONT}\n{extra}\nmetadata:\n  author: us\n  version: 1.10"))

    assert (skill.name, skill.description) == ("baking", "Bakes bread")
    assert (skill.metadata.version, skill.has_references) == ("1.10", False)


@pytest.mark.parametrize("form", [load_skill, str, lambda path: path, lambda path: {"path": path}])
def test_the_body_goes_before_the_system_prompt(aitest_run, folder, form):
    script = Script(["done"])

    result = aitest_run(Agent(script, system_prompt="Be brief.", skill=form(folder())), "Go")

    assert script.requests[0].system_prompt == "Knead well.\n\nBe brief."
    assert result.effective_system_prompt == "Knead well.\n\nBe brief."
    assert (result.skill_info.name, result.skill_info.instruction_content) == (
        "baking",
        "Knead well.",
    )
    assert script.requests[0].tools == []


def test_a_skill_made_in_code_works_too(aitest_run, tmp_path):
    skill = Skill(tmp_path, SkillMetadata("tea", "Brews"), "Use {{leaves}}.", {"pots.md": "Clay."})
    script = Script([call("read_skill_reference", filename="pots.md"), "done"])

    result = aitest_run(Agent(script, skill=skill), "Go", variables={})

    assert result.effective_system_prompt == "Use {{leaves}}."
    assert result.all_tool_calls[0].result == "Clay."


def test_references_are_listed_by_a_tool_and_stay_out_of_the_prompt(aitest_run, folder, write):
    for name in ["ovens/gas.txt", "flour.md", ".DS_Store"]:
        write(f"baking/References/{name}", "Hidden until asked for.")
    script = Script([call("list_skill_references"), "done"])

    result = aitest_run(Agent(script, skill=folder(), allowed_tools=[]), "Go")

    assert result.all_tool_calls[0].value == ["flour.md", "ovens/gas.txt"]
    assert result.skill_info.reference_names == ["flour.md", "ovens/gas.txt"]
    assert result.effective_system_prompt == "Knead well."
    assert {(tool.name, tool.read_only) for tool in result.available_tools} == {
        ("list_skill_references", True),
        ("read_skill_reference", True),
    }


@pytest.mark.parametrize(
    ("filename", "text"),
    [("flour.md", "Use rye."), ("./references/flour.md", "Use rye."), ("ovens/gas.txt", "Mark 7.")],
)
def test_a_reference_is_read_by_its_name_or_its_link(read, filename, text):
    assert read(filename).result == text


@pytest.mark.parametrize("filename", ["yeast.md", "../private.md", "{own}/private.md", ""])
def test_any_other_path_gets_the_list_of_references(read, tmp_path, filename):
    made = read(filename.format(own=tmp_path))

    assert made.error_code == "tool_error"
    assert made.error.endswith("flour.md, ovens/gas.txt")


def test_a_link_out_of_the_skill_and_a_binary_file_are_left_out_with_a_warning(folder, write):
    references = write("baking/references/loaf.png", b"\x89PNG\r\n\x1a\n\0\0").parent
    (references / "out.md").symlink_to(write("elsewhere.md", "Not the skill's."))
    (references / "in.md").symlink_to(write("baking/notes.md", "The skill's."))

    with pytest.warns(UserWarning, match=r"loaf\.png|out\.md") as warned:
        skill = load_skill(folder())

    assert len(warned) == 2
    assert skill.references == {"in.md": "The skill's."}


def test_a_skill_whose_folder_is_a_link_keeps_its_references(folder, write, tmp_path):
    write("baking/references/flour.md", "Use rye.")
    (tmp_path / "link").symlink_to(folder())

    assert load_skill(tmp_path / "link").references == {"flour.md": "Use rye."}


@pytest.mark.parametrize("name", ["skill.md", "Skill.MD"])
def test_letter_case_does_not_matter_in_the_files_name_or_its_keys(write, name):
    path = write(f"baking/{name}", "--- \nName: baking\nDESCRIPTION: Bakes\n---\t\nKnead.")

    assert load_skill(path.parent).metadata == SkillMetadata("baking", "Bakes")


def test_three_hyphens_in_a_value_or_the_body_end_nothing(folder):
    skill = load_skill(folder("name: baking\ndescription: |\n  a --- b\n  ---\n  c", "x\n---\ny"))

    assert (skill.description, skill.content) == ("a --- b\n---\nc", "x\n---\ny")


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("Use when: the user's hungry", "Use when: the user's hungry"),
        ("Follows rule #12 closely", "Follows rule #12 closely"),
        ("[beta] Bakes", "[beta] Bakes"),
        ("Bakes bread.\n  Use when: hungry", "Bakes bread. Use when: hungry"),
        ("Bakes bread\n  by rule #12", "Bakes bread by rule #12"),
    ],
)
def test_a_description_that_yaml_would_spoil_is_read_whole_with_a_warning(
    folder, written, description
):
    with pytest.warns(UserWarning, match=r"SKILL\.md:[34]: .*quotes") as warned:
        skill = load_skill(folder(f"name: baking\ndescription: {written}"))

    assert skill.description == description
    assert warned[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "description", "warning"),
    [
        ("cooking", "d", "folder's name"),
        ("Baking", "d", "lowercase|folder's name"),
        ("b" * 65, "d", "64|folder's name"),
        ("baking", "d" * 1025, "1024"),
    ],
    ids=["other name", "capital", "long name", "long description"],
)
def test_a_skill_that_bends_the_rules_works_with_a_warning(
    aitest_run, folder, name, description, warning
):
    with pytest.warns(UserWarning, match=warning):
        skill = load_skill(folder(f"name: {name}\ndescription: {description}"))

    assert aitest_run(Agent(Script(["done"]), skill=skill), "Go").skill_info.name == name


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("Knead well.", 1, "frontmatter"),
        ("---\nname: baking\ndescription: Bakes\nKnead well.", 1, "---"),
        ("---\n---\nKnead.", 1, "no name"),
        ("---\nname: baking\n---\nKnead.", 1, "no description"),
        ("---\nname: baking\ndescription: ' '\n---\nKnead.", 1, "no description"),
        ("\n---\nname: baking\ndescription: d\nlicense: a: b\n---\n", 5, "YAML"),
    ],
)
def test_a_broken_skill_is_named_with_its_line_and_cause(write, text, line, cause):
    path = write("baking/SKILL.md", text)

    with pytest.raises(SkillError, match=f"{re.escape(str(path))}:{line}: .*{cause}"):
        load_skill(path.parent)


@pytest.mark.parametrize("below", ["", "nowhere"])
def test_a_path_with_no_skill_is_named(tmp_path, below):
    with pytest.raises(SkillError, match=rf"SKILL\.md.*{re.escape(str(tmp_path / below))}"):
        load_skill(tmp_path / below)


def test_a_reference_past_the_limit_is_refused(folder, write):
    write("baking/references/huge.md", "x" * (2**20 + 1))

    with pytest.raises(SkillError, match=r"huge\.md.*1 MiB"):
        load_skill(folder())


@pytest.mark.parametrize("name", ["a", "pdf-2-text", "b" * 64, "café", "料理"])
def test_metadata_takes_the_names_that_the_specification_allows(name):
    assert SkillMetadata(name, "d" * 1024).name == name


@pytest.mark.parametrize("name", ["", "Baking", "a b", "a_b", "-a", "a-", "a--b", "b" * 65, "a\n"])
def test_metadata_refuses_other_names(name):
    with pytest.raises(SkillError, match="name"):
        SkillMetadata(name, "d")


@pytest.mark.parametrize("description", ["", "d" * 1025], ids=["empty", "long"])
def test_metadata_refuses_a_bad_description(description):
    with pytest.raises(SkillError, match="description"):
        SkillMetadata("a", description)
