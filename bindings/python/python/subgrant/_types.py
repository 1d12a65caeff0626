"""The keyword arguments that several functions share."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypedDict, TypeVar

T_co = TypeVar("T_co", covariant=True)

Money: TypeAlias = Decimal | int | str
Instant: TypeAlias = datetime | str
StrPath: TypeAlias = str | PathLike[str]


class Many(Protocol[T_co]):
    """A list, tuple or set. A `str` does not fit, since its `__contains__` takes only a `str`."""

    def __iter__(self) -> Iterator[T_co]: ...
    def __contains__(self, value: object, /) -> bool: ...


class Limits(TypedDict, total=False):
    """The terms of a new hop, but for its scopes."""

    purpose: str | None
    ttl: timedelta | str | None
    expires: Instant | None
    not_before: Instant | None
    issued_at: Instant | None
    tier: int | None
    audience: Many[str] | None
    workspace: Many[StrPath] | None
    exclude: Many[StrPath]
    classes: Mapping[str, int]
    args: Many[str]
    max_depth: int | None
    steps: int | None
    budget: Money | None
    rate: str | None
    escalate_at: int | None
    approve: Many[str]
    bound: bool
    custom: Mapping[str, object]
    clamp: bool


class Terms(Limits, total=False):
    """The terms of a new hop. A child inherits whatever is left out."""

    scopes: Many[str] | None


class Facts(TypedDict, total=False):
    """What the verifier's side knows of an action. A caveat that needs a missing fact denies."""

    tool: str | None
    tier: int | None
    paths: Many[StrPath] | None
    recursive: bool
    classes: Mapping[str, int]
    arguments: Mapping[str, object] | None
    log_arguments: Many[str]
    cost: Money | None
    caller: str | None
    proof: str | None
    approval: str | None
    at: Instant | None
    dry_run: bool


class Claim(Facts, total=False):
    """A call that a report says was made and, if `result` is given, what it returned."""

    result: object


class Options(TypedDict, total=False):
    """How a verifier is set up."""

    audience: str | None
    require_bound: bool
    require_registered: bool
    custom: Mapping[str, Callable[[Any, str, dict[str, Any]], bool]]
    audit_log: StrPath
    on_decision: Callable[[dict[str, Any]], object] | None
    clock: Callable[[], Instant] | None
