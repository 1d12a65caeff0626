"""Puts a verifier in front of a tool function."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NoReturn, Self, TypeVar, cast

from ._errors import DeniedError, SubgrantError
from ._native import Holder, Token, Verified, Verifier, _deepcopy
from ._parameters import Parameters
from ._types import Many, Money

Tool = TypeVar("Tool", bound=Callable[..., Any])


class use:  # noqa: N801
    """Has guarded tools run under `token` in a `with` block, and in the tasks that it starts.

    A `Holder` makes its own proofs. `None` hides an outer token, so every call is denied.
    Each guard adds the receipt of a call that it allowed to `receipts`.
    """

    # Not `contextmanager`, whose result also decorates: an async function would then run after
    # the block had ended, under the wider token of its caller.

    def __init__(
        self,
        token: str | Token | Verified | Holder | None,
        *,
        proof: str | None = None,
        approval: str | None = None,
        receipts: list[str] | None = None,
    ) -> None:
        if not isinstance(receipts, list | None):
            raise TypeError("receipts must be a list")
        self._receipts = receipts
        self._token = token
        self._proof = proof
        self._approval = approval

    def __getstate__(self) -> NoReturn:
        raise TypeError("cannot pickle a token")

    def __enter__(self) -> None:
        _in_use.set((*_in_use.get(), self))

    def __exit__(self, *exception: object) -> None:
        # Generators can end their blocks out of order, so each removes only itself.
        blocks = _in_use.get()
        if self in blocks:
            last = len(blocks) - 1 - blocks[::-1].index(self)
            _in_use.set(blocks[:last] + blocks[last + 1 :])


_in_use: ContextVar[tuple[use, ...]] = ContextVar("subgrant", default=(use(None),))


def guard(
    verifier: Verifier,
    *,
    name: str | None = None,
    scope: str | None = None,
    tier: int | None = None,
    paths: Many[str] | None = None,
    recursive: bool = True,
    classes: Mapping[str, int] | None = None,
    cost: Money | Callable[[Mapping[str, Any]], Money] | None = None,
    log_arguments: Many[str] = (),
    ignore: Many[str] = (),
    raises: Callable[[str], Exception] | None = None,
) -> Callable[[Tool], Tool]:
    """Makes a decorator that lets a tool run only if the token in `use` allows the call.

    The tool gets a copy of the arguments that were checked.

    Args:
        verifier: Who decides.
        name: The tool's name in proofs, approvals and audit records. Default: the function's.
        scope: The scope that a call needs. Default: the tool's name.
        tier: How risky a call is.
        paths: The parameters that hold a path or a list of paths; `[]` if there are none.
        recursive: Whether the tool reaches into the directories that it is given.
        classes: The tool's level in each class of data.
        cost: What a call costs, or a function from its arguments to that.
        log_arguments: The parameters whose values are safe to put in an audit record.
        ignore: The parameters that a framework fills in, which are not checked.
        raises: Makes the exception for a denial from its message. Default: `DeniedError`.
    """
    if not isinstance(verifier, Verifier):
        raise TypeError("guard needs a Verifier: write @guard(verifier)")

    def decorate(tool: Tool) -> Tool:
        tool_name = tool.__name__ if name is None else name
        parameters = Parameters(tool, ignore)
        path_names = None if paths is None else parameters.named("paths", paths)
        facts: dict[str, Any] = {
            "tool": tool_name,
            "tier": tier,
            "recursive": recursive,
            "classes": dict(classes or {}),
            "log_arguments": parameters.named("log_arguments", log_arguments),
        }
        needed = tool_name if scope is None else scope

        def check(presented: use, arguments: dict[str, Any]) -> None:
            try:
                verifier._require_call(
                    presented._token,
                    needed,
                    arguments,
                    path_names,
                    cost=cost(arguments) if callable(cost) else cost,
                    proof=presented._proof,
                    approval=presented._approval,
                    **facts,
                )
            except DeniedError as denial:
                if raises is None:
                    raise
                raise raises(str(denial)) from denial

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            presented, call = _in_use.get()[-1], parameters.take(args, kwargs)
            waits = path_names or verifier._may_block
            if waits or verifier._confines_arguments(presented._token, needed):
                await asyncio.to_thread(check, presented, call.checked)
            else:
                check(presented, call.checked)
            with _Receipt(verifier, presented, tool_name, call.checked) as receipt:
                return receipt.of(await tool(*call.args, **call.kwargs))

        def call_now(*args: Any, **kwargs: Any) -> Any:
            presented, call = _in_use.get()[-1], parameters.take(args, kwargs)
            check(presented, call.checked)
            with _Receipt(verifier, presented, tool_name, call.checked) as receipt:
                return receipt.of(tool(*call.args, **call.kwargs))

        is_async = any(map(inspect.iscoroutinefunction, (tool, type(tool).__call__)))
        return cast("Tool", functools.wraps(tool)(call_async if is_async else call_now))

    return decorate


class _Receipt:
    """Gives `use` the receipt of how an allowed call ended, if it asked for receipts."""

    def __init__(
        self, verifier: Verifier, presented: use, name: str, arguments: dict[str, Any]
    ) -> None:
        self._verifier, self._presented, self._name = verifier, presented, name
        # The tool may change its own arguments.
        self._arguments = None if presented._receipts is None else _deepcopy(arguments)
        self._result: object = None

    def of(self, result: object) -> object:
        self._result = result
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        token, receipts = self._presented._token, self._presented._receipts
        if token is None or receipts is None:
            return
        # The tool has run, so a result that can have no receipt must still reach the caller.
        with suppress(SubgrantError, TypeError):
            receipt = self._verifier.receipt(
                token, self._name, arguments=self._arguments, result=self._result, failed=bool(kind)
            )
            receipts.append(receipt)
