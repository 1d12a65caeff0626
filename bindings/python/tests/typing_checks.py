"""For mypy, never run. Each `type: ignore` fails the check unless its line is a type error."""

from decimal import Decimal
from pathlib import Path
from typing import assert_type

from subgrant import Decision, Token, Verifier, guard


async def mistakes_are_caught(token: Token, verifier: Verifier) -> None:
    token.delegate(agent="a", scopes=["Read"], workspace=[Path()], budget=Decimal(1))
    token.delegate(agent="a", scopes="Read")  # type: ignore[arg-type]
    token.delegate(agent="a", scope=["Read"])  # type: ignore[call-arg]
    token.delegate(agent="a", budget=0.1)  # type: ignore[arg-type]

    assert_type(await verifier.aio.authorize(token, "Read", tier=1), Decision)
    await verifier.aio.authorize(token, "Read", tier="1")  # type: ignore[arg-type]
    verifier.aio.require(token, "Read")  # type: ignore[unused-coroutine]

    @guard(verifier)
    def double(number: int) -> int:
        return 2 * number

    assert_type(double(1), int)
    double("1")  # type: ignore[arg-type]
