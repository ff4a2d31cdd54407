"""Prints aitest's price table, made from the installed genai-prices. See scripts/update-prices."""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib.metadata import version
from typing import Any

from genai_prices import types
from genai_prices.data import providers

# The ids in crates/aitest/src/model/providers.rs. The providers that they fall back on come along.
WANTED = {"anthropic", "aws", "azure", "deepseek", "google", "groq", "mistral", "openai"}
WANTED |= {"openrouter", "together", "x-ai"}
RATES = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "output": "output_mtok",
    "reasoning": "output_reasoning_mtok",
    "thousand_requests": "requests_kcount",
}


def name_rule(clause: types.MatchLogic) -> dict[str, Any]:
    [(kind, operand)] = vars(clause).items()
    if isinstance(operand, list):
        return {{"or_": "any", "and_": "all"}[kind]: [name_rule(inner) for inner in operand]}
    if kind != "regex":
        return {kind: operand.lower()}
    # Rust's regular expressions cannot look around.
    if excluded := re.fullmatch(r"\^\(\?!\.\*(.*)\)", operand):
        return {"not": {"regex": excluded[1]}}
    if re.search(r"\(\?<?[=!]", operand):
        raise SystemExit(f"the pattern {operand} looks around; give it a case in name_rule")
    return {"regex": operand}


def rate(given: Decimal | types.TieredPrices) -> Any:
    if isinstance(given, Decimal):
        return float(given)
    return [float(given.base), [[tier.start, float(tier.price)] for tier in given.tiers]]


def in_utc(given: time) -> str:
    moment = datetime.combine(date(2000, 1, 1), given, given.tzinfo or UTC)
    return moment.astimezone(UTC).time().isoformat()


def price(given: types.ConditionalPrice) -> dict[str, Any]:
    known = vars(given.prices)
    entry = {ours: rate(known[key]) for ours, key in RATES.items() if known.get(key) is not None}
    match given.constraint:
        case types.StartDateConstraint(start_date=start):
            entry["since"] = start.isoformat()
        case types.TimeOfDateConstraint(start_time=start_time, end_time=end_time):
            entry["hours"] = [in_utc(start_time), in_utc(end_time)]
    return entry


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def model_line(model: types.ModelInfo) -> str:
    prices = model.prices
    listed = prices if isinstance(prices, list) else [types.ConditionalPrice(prices=prices)]
    return compact({"name": name_rule(model.match), "prices": [price(each) for each in listed]})


def provider_lines(provider: types.Provider) -> str:
    """One model a line, so that a refresh gives a diff that can be read."""
    fallbacks = compact(provider.fallback_model_providers or [])
    models = ",\n".join(map(model_line, provider.models))
    return f'"{provider.id}":{{"fallbacks":{fallbacks},"models":[\n{models}\n]}}'


def main() -> None:
    by_id = {provider.id: provider for provider in providers}
    needed = WANTED.union(*(by_id[name].fallback_model_providers or () for name in WANTED))
    source = compact(f"genai-prices {version('genai-prices')}; see LICENSE beside this file")
    tables = ",\n".join(provider_lines(by_id[name]) for name in sorted(needed))
    print(f'{{"source":{source},"providers":{{\n{tables}\n}}}}')


if __name__ == "__main__":
    main()
