"""A function's hints and docstring make its schema, and arguments come back as the hinted types."""

import datetime
import enum
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

import pydantic
import pytest

from pytest_aitest import Agent, ConfigError, Script, call, tool


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Folder:
    colour: Colour
    children: list["Folder"] = field(default_factory=list)


class Query(TypedDict):
    since: datetime.date
    limit: NotRequired[int]


class Address(pydantic.BaseModel):
    city: str


class Person(pydantic.BaseModel):
    home: Address


@pytest.fixture
def offered(aitest_run):
    return lambda function: aitest_run(
        Agent(Script(["ok"]), tools=[function]), "Go"
    ).available_tools[0]


@pytest.fixture
def called(aitest_run):
    def run(function, **arguments):
        script = Script([call("it", **arguments), "ok"])
        return aitest_run(Agent(script, tools=[tool(function, name="it")]), "Go").all_tool_calls[0]

    return run


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (float, 1, 1.0),
        (Colour, "red", Colour.RED),
        (Colour | None, None, None),
        (Literal["a", "b"], "b", "b"),
        (Path, "a/b", Path("a/b")),
        (int | Path, "7", Path("7")),
        (datetime.date | str, "soon", "soon"),
        (Sequence[Colour], ["blue"], [Colour.BLUE]),
        (set[int], [1, 1], {1}),
        (tuple[int, Path], [1, "a"], (1, Path("a"))),
        (dict[str, Colour], {"a": "red"}, {"a": Colour.RED}),
        (
            Folder,
            {"colour": "red", "children": [{"colour": "blue"}]},
            Folder(Colour.RED, [Folder(Colour.BLUE)]),
        ),
        (Query, {"since": "2026-01-31"}, {"since": datetime.date(2026, 1, 31)}),
        (Person, {"home": {"city": "Oslo"}}, Person(home=Address(city="Oslo"))),
        ("list[Colour]", ["red"], [Colour.RED]),
    ],
)
def test_an_argument_arrives_as_its_hinted_type(called, hint, sent, received):
    arrived = []

    def take(value):
        arrived.append(value)

    take.__annotations__["value"] = hint

    assert called(take, value=sent).error is None
    assert arrived == [received]
    assert type(arrived[0]) is type(received)


def test_the_schema_has_types_choices_defaults_and_notes(offered):
    def paint(wall: Annotated[str, "Which wall."], colour: Colour = Colour.RED, coats=None): ...

    assert offered(paint).input_schema == {
        "type": "object",
        "properties": {
            "wall": {"type": "string", "description": "Which wall."},
            "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
            "coats": {},
        },
        "required": ["wall"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city (str): Where to\n        look.\n    days: How long.\n\nReturns:\n    x: y",
        ":param str city: Where to\n    look.\n:param days: How long.\n:returns: y",
        (
            "Parameters\n----------\ncity : str\n    Where to\n    look.\ndays\n    How long.\n\n"
            "Returns\n-------\ndays\n    y"
        ),
    ],
    ids=["google", "sphinx", "numpy"],
)
def test_a_docstring_describes_the_tool_and_its_parameters(offered, section):
    def forecast(city: str, days: int): ...

    forecast.__doc__ = f"Gives the weather.\n\nIn Celsius.\n\n{section}"

    info = offered(forecast)

    assert info.description == "Gives the weather.\n\nIn Celsius."
    notes = [schema["description"] for schema in info.input_schema["properties"].values()]
    assert notes == ["Where to look.", "How long."]


def test_methods_and_partials_offer_only_what_is_left_to_give(offered, called):
    class Shop:
        @tool(read_only=True)
        def price(self, item: str, /, *, connection: object = None) -> str:
            return f"{item} via {connection}"

    partial = functools.partial(Shop().price, connection="db")

    assert offered(Shop().price).read_only
    assert offered(partial).name == "price"
    assert list(offered(partial).input_schema["properties"]) == ["item"]
    assert called(partial, item="tea").result == "tea via db"


def test_a_hint_with_no_json_form_is_refused_by_name(offered):
    def fetch(url: str, lock: memoryview | Exception): ...

    with pytest.raises(ConfigError, match="fetch cannot offer its parameter 'lock'"):
        offered(fetch)


@pytest.mark.parametrize(
    ("returned", "value"),
    [
        (Folder(Colour.RED), {"colour": "red", "children": []}),
        (Person(home=Address(city="Oslo")), {"home": {"city": "Oslo"}}),
        ({"ratio": math.nan, "file": Path("a")}, {"ratio": "NaN", "file": "a"}),
        ({"found": {"b", "a"}}, {"found": ["a", "b"]}),
    ],
)
def test_whatever_a_tool_returns_reaches_the_record(called, returned, value):
    assert called(lambda: returned).value == value
