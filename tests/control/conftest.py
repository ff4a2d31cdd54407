import pytest

from pytest_aitest import tool


class Ledger:
    """Function tools that note what really ran."""

    def __init__(self):
        self.paid = paid = []

        def pay(amount: int) -> str:
            paid.append(amount)
            return f"paid {amount}"

        @tool(read_only=True)
        def total() -> int:
            return sum(paid)

        self.tools = [pay, total]


@pytest.fixture
def ledger():
    return Ledger()
