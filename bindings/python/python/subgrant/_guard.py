"""Puts a verifier in front of a tool function."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from ._errors import DeniedError
from ._native import Holder, Token, Verified, Verifier
from ._types import Facts, Many, Money

Tool = TypeVar("Tool", bound=Callable[..., Any])


class use:  # noqa: N801
    """Has guarded tools run under `token` in a `with` block, and in the tasks that it starts.

    A `Holder` makes its own proofs. `None` hides an outer token, so every call is denied.
    """

    # Not `contextmanager`, whose result also decorates: an async function would then run after
    # the block had ended, under the wider token of its caller.

    def __init__(
        self,
        token: str | Token | Verified | Holder | None,
        *,
        proof: str | None = None,
        approval: str | None = None,
    ) -> None:
        self._token = token
        self._proof = proof
        self._approval = approval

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
        parameters = _Parameters(tool, ignore)
        path_names = None if paths is None else parameters.named("paths", paths)
        facts = Facts(
            tool=tool_name,
            tier=tier,
            recursive=recursive,
            classes=dict(classes or {}),
            log_arguments=parameters.named("log_arguments", log_arguments),
        )

        def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            presented, arguments = _in_use.get()[-1], parameters.arguments(args, kwargs)
            call = facts | Facts(
                cost=cost(arguments) if callable(cost) else cost,
                proof=presented._proof,
                approval=presented._approval,
            )
            needed = tool_name if scope is None else scope
            try:
                verifier._require_call(presented._token, needed, arguments, path_names, **call)
            except DeniedError as denial:
                if raises is None:
                    raise
                raise raises(str(denial)) from denial

        return cast("Tool", functools.wraps(tool)(_checked(tool, check)))

    return decorate


def _checked(
    tool: Callable[..., Any], check: Callable[[tuple[Any, ...], dict[str, Any]], None]
) -> Callable[..., Any]:
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        await asyncio.to_thread(check, args, kwargs)
        return await tool(*args, **kwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return tool(*args, **kwargs)

    is_async = any(map(inspect.iscoroutinefunction, (tool, type(tool).__call__)))
    return call_async if is_async else call


class _Parameters:
    """Reads a call's arguments by name, as the tool will get them."""

    def __init__(self, tool: Callable[..., Any], ignore: Many[str]) -> None:
        self._signature = inspect.signature(tool)
        self._ignored = set(self.named("ignore", ignore))
        self._owner = getattr(tool, "__qualname__", "").rpartition(".")[0]

    def named(self, option: str, names: Many[str]) -> list[str]:
        """`names`, each checked, since a misspelt one would leave an argument unguarded."""
        if isinstance(names, str):
            raise TypeError(f"{option} must be a list of parameter names, even of one")
        known, listed = self._signature.parameters, list(names)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
        if not takes_any and (unknown := set(listed) - set(known)):
            raise TypeError(f"{option} names {min(unknown)!r}, which the tool does not take")
        return listed

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """With defaults filled in, and `**kwargs` spread. A default of `None` counts as absent."""
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        ignored = self._ignored
        if args and self._is_receiver(args[0]):
            ignored = ignored | ({"self", "cls"} & set(list(call.arguments)[:1]))
        arguments: dict[str, Any] = {}
        for name, value in call.arguments.items():
            parameter = self._signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                if (set(value) - {name}) & set(call.arguments):
                    raise TypeError("a keyword argument has the name of a positional one")
                arguments |= value
            elif value is not None or parameter.default is not None:
                arguments[name] = value
        return {name: value for name, value in arguments.items() if name not in ignored}

    def _is_receiver(self, first: object) -> bool:
        """Whether the tool is a method of `first`. A plain function may have a `cls` too."""
        kind = first if isinstance(first, type) else type(first)
        return any(base.__qualname__ == self._owner for base in kind.__mro__)
