"""What Subgrant shows of tokens, keys and stores. Fields are named as in the command's JSON."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args


@dataclass(frozen=True)
class Caveats:
    """Restrictions. `None` leaves a dimension open; an empty list or a zero allows nothing."""

    scopes: list[str] | None = None
    tier: int | None = None
    not_before: datetime | None = None
    expires: datetime | None = None
    audience: list[str] | None = None
    workspace: list[Path] | None = None
    exclude: list[Path] = field(default_factory=list)
    classes: dict[str, int] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)
    max_depth: int | None = None
    steps: int | None = None
    budget: Decimal | None = None
    rate: str | None = None
    escalate_at: int | None = None
    approve: list[str] = field(default_factory=list)
    bound: bool = False
    custom: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hop:
    """One delegation."""

    id: str
    depth: int
    agent: str
    purpose: str | None
    issued: datetime
    caveats: Caveats
    unknown_caveat: int | None = None


@dataclass(frozen=True)
class Inspection:
    """All that a token says. Anyone can write a token that reads like this one."""

    verified: Literal[False]
    key_id: str
    subject: str
    hops: list[Hop]
    effective: Caveats


@dataclass(frozen=True)
class HopUsage:
    """What one hop and all below it have used, and what the hops above leave it."""

    hop: str
    depth: int
    agent: str
    stopped: str | None
    steps_used: int
    steps_left: int | None
    spent: Decimal
    budget_left: Decimal | None
    rate: str | None
    rate_left: int | None


@dataclass(frozen=True)
class KeyInfo:
    """What may be shown of a root key."""

    id: str
    created: datetime
    status: str


@dataclass(frozen=True)
class Agent:
    """An operator's limits on an agent and every name below it."""

    name: str
    tier: int | None
    scopes: list[str] | None
    registered: bool
    suspended: bool


@dataclass(frozen=True)
class Delegate:
    """One agent in a chain, and why it was given its hop."""

    agent: str
    purpose: str | None


@dataclass(frozen=True)
class Receipt:
    """A checked receipt. It shows that a call happened, not that none was left out."""

    hop: str
    audience: str
    name: str
    outcome: Literal["success", "error"]
    time: datetime
    call_digest: str
    result_digest: str


def load(name: str, text: str) -> Any:
    """The record called `name`, or a list of them, from the native half's JSON."""
    value, read = json.loads(text), _reader(globals()[name])
    return list(map(read, value)) if isinstance(value, list) else read(value)


@cache
def _reader(record: Any) -> Callable[[dict[str, Any]], Any]:
    typed = {each.name: read for each in fields(record) if (read := _converter(each.type))}
    empty = {f.name: f.default_factory for f in fields(record) if callable(f.default_factory)}

    def read_record(value: dict[str, Any]) -> Any:
        for name, read in typed.items():
            if (item := value.get(name)) is not None:
                value[name] = list(map(read, item)) if isinstance(item, list) else read(item)
        for name, make in empty.items():
            if name not in value:
                value[name] = make()
        # A frozen class's `__init__` takes several times as long. The class has the other defaults.
        made = object.__new__(record)
        vars(made).update(value)
        return made

    return read_record


def _converter(kind: Any) -> Callable[[Any], Any] | None:
    """What makes a `kind`, or each item of it, from JSON; `None` if JSON has it as it is."""
    while parts := get_args(kind):
        kind = parts[0]  # the X of `X | None` or `list[X]`
    if hasattr(kind, "__dataclass_fields__"):
        return _reader(kind)
    return _FROM_TEXT.get(kind)


_FROM_TEXT: dict[Any, Callable[[str], Any]] = {
    datetime: datetime.fromisoformat,
    Decimal: Decimal,
    Path: Path,
}
