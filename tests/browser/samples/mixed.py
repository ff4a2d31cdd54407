"""Two models at a till, with trials, a tool that often fails, an outage and a variant."""

import collections

import pytest

from pytest_aitest import Agent, Fault, Provider, ToolError, expect
from support.vendors import Call, LightChat, Raw, Reply

SYSTEM = "You are a punctilious cashier."
PAYMENT = {
    "payee": "Northern Lights Stationery and Office Supplies Limited",
    "reference": "Invoice 2044 for the notebooks, " * 12,
    "from_account": "checking",
}
# In how many of its ten trials each model pays the wrong amount.
SLIPS = {"smol": 4, "large": 1}


def pay(payee: str, reference: str, from_account: str, amount: int) -> str:
    """Pays a bill."""
    return "paid"


def scan(code: str) -> str:
    """Reads a bar code."""
    if code == "torn":
        raise ToolError("unreadable", "the label is torn")
    return "tea"


def refund(receipt: str) -> str:
    """Gives money back."""
    return "refunded"


@pytest.fixture(scope="session")
def cashier():
    asked = collections.Counter()

    def respond(body):
        prompt, *later = (message["content"] for message in body["messages"][1:])
        if prompt == "down":
            return Raw(503, {"error": {"message": "the provider is down"}})
        if later:
            return Reply("Done.")
        if prompt.startswith("scan"):
            return Reply(calls=[Call("scan", {"code": prompt.split()[1]})])
        asked[body["model"]] += 1
        trial = asked[body["model"]]
        amount = (
            "two hundred" if trial <= SLIPS[body["model"]] else {9: 777, 10: 20}.get(trial, 200)
        )
        return Reply(calls=[Call("pay", {**PAYMENT, "amount": amount})])

    def make(model, temperature=0, **options):
        provider = Provider(
            f"openai/{model}",
            api_base=mock.base_url,
            api_key="sample-key",
            temperature=temperature,
            max_retries=0,
        )
        return Agent(provider, system_prompt=SYSTEM, tools=[pay, scan, refund], **options)

    with LightChat(respond=respond) as mock:
        yield make


@pytest.mark.aitest(trials=10, min_pass_rate=0.8)
@pytest.mark.parametrize("size", SLIPS)
def test_pays(aitest_run, cashier, size):
    expect(aitest_run(cashier(size), "Pay the bill.")).no_errors()


@pytest.mark.parametrize("code", ["clean", "torn", "neat"])
def test_scans(aitest_run, cashier, code):
    expect(aitest_run(cashier("smol"), f"scan {code}")).succeeded()


def test_scans_when_warm(aitest_run, cashier):
    expect(aitest_run(cashier("smol", temperature=0.7), "scan torn")).succeeded()


def test_scans_through_a_fault(aitest_run, cashier):
    faults = [Fault.error("scan", "no power")]
    expect(aitest_run(cashier("smol"), "scan clean", faults=faults)).succeeded()


def test_reworded(aitest_run, cashier):
    variant = {"tools": {"refund": {"description": "Undoes a sale."}}}
    expect(aitest_run(cashier("large", variant=variant), "Pay the bill.")).succeeded()


def test_in_a_host(aitest_run, cashier):
    expect(aitest_run(cashier("large", name="hosted"), "Pay the bill.")).succeeded()


def test_meets_an_outage(aitest_run, cashier):
    expect(aitest_run(cashier("large"), "down")).succeeded()
