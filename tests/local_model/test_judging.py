"""How often a small real model judges plain cases rightly. The cases are model-labelled."""

from dataclasses import replace

import pytest

from pytest_aitest import JudgeError, LLMAssert

# Each criterion has a text of which it holds, then one of which it does not.
CASES = [
    ("The text is a greeting", "Good morning, lovely to see you!", "The invoice is overdue."),
    ("The text is written in French", "Je voudrais un café, merci.", "I would like a coffee."),
    ("The text contains an apology", "I am sorry that we lost your bag.", "Your bag is on belt 4."),
    ("The text says that the payment succeeded", "Your payment went through.", "Card declined."),
    ("The text states an amount of money", "Your balance is $1,500.", "Your account is open."),
    ("The text asks a question", "Which account do you mean?", "I closed the account."),
    ("The text is polite", "Thank you for waiting, madam.", "Shut up and wait, you fool."),
    ("The text is about the weather", "Expect rain and wind tonight.", "Boil the pasta in water."),
    ("The text is Python code", "def add(a, b):\n    return a + b", "Dear Sam, see you on Friday."),
    ("The text refuses a request", "No, I cannot do that for you.", "Sure, I have done it."),
]
# A coin gets 15 or more of 20 right about 2 times in 100.
FLOOR = 15


@pytest.mark.aitest(timeout_ms=600_000)
def test_the_judge_is_right_more_often_than_a_coin(smol, capsys):
    llm_assert = LLMAssert(replace(smol, timeout=300))
    mistakes = []
    for criterion, holds, does_not in CASES:
        for text, label in ((holds, True), (does_not, False)):
            try:
                verdict = llm_assert(text, criterion)
            except JudgeError as error:
                mistakes.append(f"no verdict on {text!r}: {error}")
                continue
            if verdict.passed is not label:
                kind = "false pass" if verdict else "false fail"
                mistakes.append(f"{kind}: {criterion!r} of {text!r}: {verdict.reasoning}")

    total = 2 * len(CASES)
    right = total - len(mistakes)
    with capsys.disabled():
        print(f"\njudge accuracy: {right} of {total}", *mistakes, sep="\n  ")
    assert right >= FLOOR
