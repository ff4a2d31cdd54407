"""The names of a test's parameter values in reports."""

from collections.abc import Sequence
from typing import Any

import pytest


def labels_of(item: pytest.Item) -> dict[str, str]:
    """Never a repr, which may hold an address or a secret."""
    callspec = getattr(item, "callspec", None)
    labels = {}
    for name, value in callspec.params.items() if callspec else ():
        label = _own_name(value)
        labels[name] = f"{name}{_place(item, name)}" if label is None else label
    return labels


def _own_name(value: object) -> str | None:
    if value is None or isinstance(value, str | int | float):
        return str(value)
    labels = (getattr(value, attribute, None) for attribute in ("name", "model", "__name__"))
    return next((label for label in labels if isinstance(label, str)), None)


def _place(item: Any, name: str) -> int:
    """The value's place in its list. Some versions of pytest count stacked lists as one."""
    value = item.callspec.params[name]
    for marker in item.iter_markers("parametrize"):
        given = dict(zip(("argnames", "argvalues"), marker.args, strict=False)) | marker.kwargs
        names, rows = given["argnames"], given["argvalues"]
        names = names.replace(",", " ").split() if isinstance(names, str) else names
        if name in names and isinstance(rows, Sequence):
            for place, row in enumerate(rows):
                values = row.values if isinstance(row, type(pytest.param())) else row
                if values is value or (isinstance(values, list | tuple) and _holds(values, value)):
                    return place
    return int(item.callspec.indices[name])


def _holds(values: Sequence[object], value: object) -> bool:
    return any(held is value for held in values)
