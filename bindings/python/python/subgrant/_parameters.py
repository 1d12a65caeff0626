"""Reads a call to a tool by the tool's signature."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, NamedTuple

from ._native import _deepcopy, _quote
from ._types import Many


class Call(NamedTuple):
    """What the verifier sees, by name, and the very same values as the tool takes them."""

    checked: dict[str, Any]
    args: list[Any]
    kwargs: dict[str, Any]


class Parameters:
    def __init__(self, tool: Callable[..., Any], ignore: Many[str]) -> None:
        self._signature = inspect.signature(tool)
        self._ignored = set(self.named("ignore", ignore))
        self._owner = getattr(tool, "__qualname__", "").rpartition(".")[0]
        self._receiver = {"self", "cls"} & set(list(self._signature.parameters)[:1])

    def named(self, option: str, names: Many[str]) -> list[str]:
        """`names`, each checked, since a misspelt one would leave an argument unguarded."""
        if isinstance(names, str):
            raise TypeError(f"{option} must be a list of parameter names, even of one")
        known, listed = self._signature.parameters, list(names)
        takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in known.values())
        if not takes_any and (unknown := set(listed) - set(known)):
            raise TypeError(f"{option} names {_quote(min(unknown))}, which the tool does not take")
        return listed

    def take(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """Copies the arguments, with their defaults, so that none changes after its check.

        `**kwargs` is spread, and a default of `None` counts as absent.
        """
        given = self._signature.bind(*args, **kwargs).arguments
        ignored = self._ignored
        if self._receiver and args and self._is_receiver(args[0]):
            ignored = ignored | self._receiver
        call = Call({}, [], {})

        def own(name: str, value: Any, *, is_absent: bool = False) -> Any:
            if name in ignored or is_absent:
                return value
            call.checked[name] = _deepcopy(value)
            return call.checked[name]

        for index, (name, parameter) in enumerate(self._signature.parameters.items()):
            kind = parameter.kind
            if kind is Parameter.VAR_POSITIONAL:
                call.args.extend(own(name, list(given.get(name, ()))))
            elif kind is Parameter.VAR_KEYWORD:
                for key, value in given.get(name, {}).items():
                    if key != name and key in self._signature.parameters:
                        raise TypeError("a keyword argument has the name of a positional one")
                    call.kwargs[key] = own(key, value)
            else:
                value = given.get(name, parameter.default)
                value = own(name, value, is_absent=value is None and parameter.default is None)
                by_position = index < len(args) and kind is not Parameter.KEYWORD_ONLY
                if by_position or kind is Parameter.POSITIONAL_ONLY:
                    call.args.append(value)
                elif name in given or name in call.checked:
                    call.kwargs[name] = value
        return call

    def _is_receiver(self, first: object) -> bool:
        """Whether the tool is a method of `first`. A plain function may have a `cls` too."""
        kind = first if isinstance(first, type) else type(first)
        return any(base.__qualname__ == self._owner for base in kind.__mro__)
