"""What the page shows of one test, and that text stays text there."""

import re

import pytest
from playwright.sync_api import expect

from browser.samples.markup import MARKUP
from support.browser.pages import address_of, go, open_everything, rows, views


@pytest.fixture
def details(sample, visit):
    return lambda test: visit(sample("solo"), address_of(f"solo.py::{test}"))


def test_a_run_shows_its_checks_the_judges_reasons_and_its_answer(details):
    page = details("test_counts")

    expect(page.locator(".checks")).to_contain_text(
        ["It names the number twelve.", 'expected a call to count(item="tea")']
    )
    expect(page.locator(".timeline .who")).to_have_text(["user", "tool", "tool", "answer"])
    expect(page.locator(".timeline .step").last).to_contain_text("There are 12.")
    expect(page.locator(".run .badge")).to_have_text(["done", "scripted"])


def test_a_servers_requests_and_a_broken_output_schema_are_shown(sample, visit):
    page = visit(sample("asking_server"), address_of("asking_server.py::test_asks"))

    open_everything(page)

    steps = page.locator(".timeline .step")
    expect(steps.filter(has_text="(sampling)").first).to_contain_text("A rhyme.")
    expect(steps.filter(has_text=re.compile("^question"))).to_contain_text("com/paycancelled")
    expect(steps.filter(has_text="breaks the output schema")).to_contain_text('"warm" is not of')


def test_a_program_that_fails_after_its_answer_is_not_shown_as_done(sample, visit):
    page = visit(sample("program"), address_of("program.py::test_fails_after_its_answer"))

    expect(page.locator(".run .badge")).to_have_text(["failed", "scripted"])
    expect(page.locator(".run")).to_contain_text("the disk is on fire")


def test_a_call_opens_to_its_arguments_and_result(details):
    call = details("test_counts").locator(".call").first

    call.locator("summary").click()

    expect(call.locator("pre")).to_contain_text(['"item": "tea"', '"in_stock": 12'])


def test_an_image_from_a_tool_is_shown(details):
    expect(details("test_counts").locator("img")).to_have_js_property("naturalWidth", 96)


def test_the_diagram_and_its_mermaid_source_tell_the_same_run(details):
    page = details("test_survives_a_fault")

    page.get_by_text("Mermaid source").click()

    lines = [line.strip() for line in page.inner_text(".mermaid").splitlines()]
    assert lines[:7] == [
        "sequenceDiagram",
        "participant P0 as User",
        "participant P1 as clerk",
        "participant P2 as functions",
        "P0->>P1: Count the tea.",
        'P1->>P2: count(item="tea")',
        "P2--xP1: [injected] tool_error: the scanner is down",
    ]
    expect(page.locator(".diagram .message text")).to_have_text(
        [line.partition(": ")[2] for line in lines[4:]]
    )


def test_only_the_injected_call_is_labelled(details):
    calls = details("test_survives_a_fault").locator(".call")

    expect(calls.first).to_contain_text("injected")
    expect(calls.last).not_to_contain_text("injected")


def test_each_run_of_a_test_is_shown(details):
    runs = details("test_waits_for_confirmation").locator(".run")

    expect(runs).to_contain_text(["waits for confirmation", "ordered 500 of tea"])


def test_rate_limit_figures_are_shown(details):
    page = details("test_outlasts_a_rate_limit")

    expect(page.locator(".run .facts div")).to_have_text(["Throttled0", "429 replies1", "Retries1"])
    expect(page.locator(".timeline")).to_contain_text("slow down")


def test_a_clarifying_question_is_counted_with_its_reason(details):
    page = details("test_asks_a_question")

    expect(page.locator(".run .facts")).to_have_text("Clarifying questions1")
    expect(page.locator(".timeline")).to_contain_text("It asks which tea is meant.")


def test_a_subagents_run_opens_inside_its_parents(details):
    inner = details("test_delegates").locator(".run .run")

    inner.locator("summary").click()

    expect(inner).to_contain_text('order(item="rice", quantity=3)')


def test_the_conversation_has_the_system_prompt_and_the_inherited_turns(details):
    page = details("TestRestock::test_then_order")

    page.get_by_text("Conversation").click()

    expect(page.locator(".conversation pre")).to_contain_text(
        ["You keep the shop's stock.", "Any salt?", "12 left.", "Get two more of it.", "Ordered."]
    )


def test_the_first_failed_trial_is_shown_and_any_other_can_be(sample, visit):
    page = visit(sample("fleet"), address_of("fleet.py::test_moves_money[medium-terse]"))

    expect(page.locator(".facts").first).to_contain_text("Trials passed3/5")
    expect(page.locator(".call")).to_contain_text("deposit(")
    page.get_by_role("button", name="Trial 5, passed").click()
    expect(page.locator(".call")).to_contain_text("transfer(")
    expect(page.locator(".alert")).to_have_count(0)


def test_markup_stays_text_in_every_view(sample, visit):
    page = visit(sample("markup"))

    for view in views(page):
        go(page, view)
        open_everything(page)
        expect(page.locator("main")).to_contain_text("<img src=x")
        expect(page.locator("main img, main script")).to_have_count(0)
    assert page.title() != "ran"


def test_a_link_survives_any_name_and_the_text_arrives_whole(sample, visit):
    page = visit(sample("markup"), "#/tests")
    rows(page).first.click()
    page.get_by_role("link", name="Open").click()
    page.reload()

    expect(page.locator("h1")).to_have_text("markup.py::test_markup[<b>100% #1?&=</b>]")
    assert page.locator(".timeline pre").first.text_content() == MARKUP


def test_text_cannot_add_a_line_or_a_directive_to_the_mermaid_source(sample, visit):
    page = visit(sample("markup"), address_of("markup.py::test_markup[<b>100% #1?&=</b>]"))

    page.get_by_text("Mermaid source").click()

    _, *lines = page.inner_text(".mermaid").splitlines()
    statement = r" {4}(participant P\d as|P\d--?(>>|x)P\d:) ([^#;<>%`&$]|#\d+;)+"
    assert [line for line in lines if not re.fullmatch(statement, line)] == []
    messages = [line for line in lines if "participant" not in line]
    assert len(messages) == 10  # The prompt, four calls with their results, and the answer.


def test_the_page_is_forbidden_to_make_a_request(sample, browser, tmp_path):
    script = tmp_path / "beside.js"
    script.write_text("")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(sample("solo").as_uri())

        refused = page.evaluate(
            """(src) => new Promise((done) => {
                addEventListener("securitypolicyviolation", (event) => done(event.disposition));
                const onload = () => done("loaded");
                const element = Object.assign(document.createElement("script"), {src, onload});
                document.head.append(element);
            })""",
            script.as_uri(),
        )

    assert refused == "enforce"
