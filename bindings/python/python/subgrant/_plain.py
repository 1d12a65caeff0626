"""The JSON form of the richer values that agent frameworks pass to tools."""

import dataclasses
import os
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID


def plain(value: Any) -> object:
    """A simpler value that says the same, or `None` if there is none."""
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
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Pydantic. Not `model_dump`, which can leave out or rewrite fields that the tool will read.
    if hasattr(type(value), "model_fields"):
        return dict(value)
    if hasattr(type(value), "unicode_host"):
        return str(value)
    return None


def _number(value: Decimal) -> int | float | None:
    if not value.is_finite():
        return None
    if -(2**64) < value < 2**64 and value == int(value):
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else None
