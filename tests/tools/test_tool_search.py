"""`Agent(tool_search=True)`."""

import pytest

from pytest_aitest import Agent, Script, call, expect, tool


def offered(script):
    return [[known.name for known in request.tools] for request in script.requests]


def search(query):
    return call("search_tools", query=query)


def test_a_definition_comes_once_it_is_found_and_stays_for_later_turns(aitest_run, kv):
    script = Script([search("calculate"), call("calculate", expression="1+1"), "2", "Bye"])
    chat = aitest_run.conversation(Agent(script, mcp_servers=[kv], tool_search=True))

    result = chat.turn("Add")
    chat.turn("Thanks")

    assert offered(script) == [["search_tools"]] + [["calculate", "search_tools"]] * 3
    descriptions = {known.name: known.description for known in result.available_tools}
    listed = result.effective_system_prompt.split("\n\n")[-1].split("\n")
    assert [*listed, "search_tools"] == list(descriptions)
    assert descriptions["calculate"] not in script.requests[0].system_prompt
    expect(result).no_errors().never_called("set")
    assert result.notes == []


DESCRIPTIONS = {
    "getForecast": "Tells the weather of a city.",
    "list_cities": "Names every city that is known.",
    "pay": "Sends money to an account.",
    "查询": "查询天气",
}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("FORECASTS", ["getForecast"]),
        ("weather in a city", ["getForecast", "list_cities"]),
        ("cities", ["list_cities", "getForecast"]),
        ("select:pay,getForecast", ["pay", "getForecast"]),
        ("天气", ["查询"]),
        ("zebra", []),
        ("", []),
    ],
)
def test_tools_are_found_by_name_or_by_their_words(aitest_run, query, found):
    tools = [tool(name=name, description=about)(lambda: 0) for name, about in DESCRIPTIONS.items()]

    result = aitest_run(Agent(Script([search(query), "."]), tools=tools, tool_search=True), "Go")

    assert result.all_tool_calls[0].value["loaded"] == found


def test_a_search_gives_five_tools_at_most(aitest_run):
    tools = [tool(name=f"t{number}", description="Counts.")(lambda: 0) for number in range(9)]
    script = Script([search("counts"), "."])

    aitest_run(Agent(script, tools=tools, tool_search=True), "Go")

    assert offered(script)[1] == ["t0", "t1", "t2", "t3", "t4", "search_tools"]


def test_a_call_without_a_search_runs_with_a_note(aitest_run, kv):
    script = Script([call("calculate", expression="1+1"), "2"])
    agent = Agent(script, mcp_servers=[kv], allowed_tools=["calculate"], tool_search=True)

    result = aitest_run(agent, "Add")

    expect(result).executed("calculate")
    assert result.notes == ["the model called calculate without having loaded its definition"]
