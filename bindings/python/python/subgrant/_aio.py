"""Async forms of whatever may wait for a store."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, TypeVar

from ._native import Store, Verifier

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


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


def _in_thread(
    method: Callable[Concatenate[T, P], R],
) -> Callable[Concatenate[_Async[T], P], Coroutine[Any, Any, R]]:
    def start(self: _Async[T], /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        return _Unawaited(asyncio.to_thread(method, self._blocking, *args, **kwargs))

    return start


class AsyncVerifier(_Async[Verifier]):
    """`verifier.aio`: the verifier's methods, run off the event loop."""

    authorize = _in_thread(Verifier.authorize)
    require = _in_thread(Verifier.require)
    verify = _in_thread(Verifier.verify)
    subagent = _in_thread(Verifier.subagent)
    usage = _in_thread(Verifier.usage)
    charge = _in_thread(Verifier.charge)
    revoke = _in_thread(Verifier.revoke)
    receipt = _in_thread(Verifier.receipt)
    verify_report = _in_thread(Verifier.verify_report)


class AsyncStore(_Async[Store]):
    """`store.aio`: the store's methods, run off the event loop."""

    revoke = _in_thread(Store.revoke)
    revoke_subject = _in_thread(Store.revoke_subject)
    register = _in_thread(Store.register)
    suspend = _in_thread(Store.suspend)
    resume = _in_thread(Store.resume)
    agents = _in_thread(Store.agents)
    pending = _in_thread(Store.pending)
    approve = _in_thread(Store.approve)
    reject = _in_thread(Store.reject)
