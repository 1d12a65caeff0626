"""Async forms of whatever may wait for a store."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, TypeVar

from ._native import Store, Verifier

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T", bound=Verifier | Store)


class _Unawaited(Coroutine[Any, Any, R]):
    """A coroutine that has no truth value, so a missing `await` cannot pass for an allow."""

    def __init__(self, coroutine: Coroutine[Any, Any, R]) -> None:
        self._coroutine = coroutine

    def __bool__(self) -> NoReturn:
        self.close()
        raise TypeError("this is not an answer yet: `await` it")

    def __await__(self) -> Generator[Any, None, R]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()


class _Async(Generic[T]):
    def __init__(self, blocking: T) -> None:
        self._blocking = blocking


def _async(
    method: Callable[Concatenate[T, P], R],
) -> Callable[Concatenate[_Async[T], P], Coroutine[Any, Any, R]]:
    async def run(blocking: T, /, *args: P.args, **kwargs: P.kwargs) -> R:
        # Another thread costs far more than a decision in memory.
        if blocking._may_block:
            return await asyncio.to_thread(method, blocking, *args, **kwargs)
        return method(blocking, *args, **kwargs)

    def start(self: _Async[T], /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        return _Unawaited(run(self._blocking, *args, **kwargs))

    return start


class AsyncVerifier(_Async[Verifier]):
    """`verifier.aio`: the verifier's methods, which wait off the event loop."""

    authorize = _async(Verifier.authorize)
    require = _async(Verifier.require)
    verify = _async(Verifier.verify)
    subagent = _async(Verifier.subagent)
    usage = _async(Verifier.usage)
    charge = _async(Verifier.charge)
    revoke = _async(Verifier.revoke)
    receipt = _async(Verifier.receipt)
    verify_report = _async(Verifier.verify_report)


class AsyncStore(_Async[Store]):
    """`store.aio`: the store's methods, which wait off the event loop."""

    revoke = _async(Store.revoke)
    revoke_subject = _async(Store.revoke_subject)
    register = _async(Store.register)
    suspend = _async(Store.suspend)
    resume = _async(Store.resume)
    agents = _async(Store.agents)
    pending = _async(Store.pending)
    approve = _async(Store.approve)
    reject = _async(Store.reject)
