"""The JSON form of the richer values that agent frameworks pass to tools."""

import dataclasses
import os
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any, get_origin
from uuid import UUID


def plain(value: Any) -> object:
    """A simpler value that says the same, or `None` if there is none.

    Raises:
        KeyError: If two of its fields have one name.
    """
    match value:
        case Enum():
            return value.value
        case Decimal():
            return _number(value)
        case os.PathLike():
            return os.fspath(value)
        case date() | time():
            return value.isoformat()
        case UUID():
            return str(value)
        case Mapping():
            return dict(value)
        case set() | frozenset():
            return sorted(value, key=repr)
    if dataclasses.is_dataclass(type(value)):
        return _attributes(value)
    # Pydantic. Not `model_dump`, which can leave out or rewrite fields that the tool will read.
    if hasattr(type(value), "model_fields"):
        fields = list(value)
        # An extra may be named like a field that goes by an alias.
        if len(dict(fields)) < len(fields):
            raise KeyError
        return dict(fields)
    if hasattr(type(value), "unicode_host"):
        return str(value)
    return None


def _attributes(value: Any) -> dict[str, object]:
    """A dataclass's fields, and whatever else is set on it, as Pydantic sets a caller's extras."""
    attributes = dict(getattr(value, "__dict__", {}))
    if get_origin(attributes.get("__orig_class__")) is type(value):
        del attributes["__orig_class__"]
    return attributes | {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}


def _number(value: Decimal) -> int | float | None:
    if not value.is_finite():
        return None
    if -(2**64) < value < 2**64 and value == int(value):
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else None
