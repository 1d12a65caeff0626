"""Times Subgrant against other Python token libraries, and prints the ratios.

Each library gets the same chain: three hops, each with a set of scopes and an expiry.
`mint` goes from terms to text, `delegate` from a parsed two-hop token to the text of a third hop,
and `verify` from that text to a decision. Keys and verifiers are prepared beforehand.
Sides take turns in short rounds, and each side's best round counts.
"""

import os
import time
import timeit
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import biscuit_auth as biscuit
import pymacaroons
import subgrant
import tenuo_core as tenuo
from tenuo.exceptions import TenuoError

ROOT, MIDDLE, LEAF = ["Read", "Write", "Bash"], ["Read", "Write"], ["Read"]
ROUNDS, ROUND_SECONDS = 40, 0.01


class Subgrant:
    def __init__(self) -> None:
        self.keyring = subgrant.Keyring.generate()
        self.verifier = subgrant.Verifier.stateless(self.keyring)
        self.parent = subgrant.Token(self.mint()).delegate(agent="worker", scopes=MIDDLE, ttl="30m")

    def mint(self) -> str:
        return self.keyring.mint(subject="alice", agent="lead", scopes=ROOT, ttl="1h").expose()

    def delegate(self) -> str:
        return self.parent.delegate(agent="helper", scopes=LEAF, ttl="10m").expose()

    def verify(self, text: str, scope: str) -> bool:
        return self.verifier.authorize(text, scope).allowed


class Pymacaroons:
    def __init__(self) -> None:
        self.key = os.urandom(32)
        self.parent = self.narrow(pymacaroons.Macaroon.deserialize(self.mint()), MIDDLE, 1800)

    def narrow(
        self, token: pymacaroons.Macaroon, scopes: list[str], ttl: int
    ) -> pymacaroons.Macaroon:
        token.add_first_party_caveat("scopes " + ",".join(scopes))
        return token.add_first_party_caveat(f"expires {int(time.time()) + ttl}")

    def mint(self) -> str:
        name = f"alice lead {os.urandom(16).hex()}"
        root = pymacaroons.Macaroon(identifier=name, key=self.key, version=pymacaroons.MACAROON_V2)
        return self.narrow(root, ROOT, 3600).serialize()

    def delegate(self) -> str:
        # The library's own `copy` is a deep one, and much slower than this.
        parent = self.parent
        child = pymacaroons.Macaroon(
            identifier=parent.identifier,
            caveats=list(parent.caveats),
            signature=parent.signature,
            version=parent.version,
        )
        return self.narrow(child, LEAF, 600).serialize()

    def verify(self, text: str, scope: str) -> bool:
        def clears(caveat: str) -> bool:
            kind, _, value = caveat.partition(" ")
            if kind == "scopes":
                return scope in value.split(",")
            return kind == "expires" and time.time() < int(value)

        verifier = pymacaroons.Verifier()
        verifier.satisfy_general(clears)
        try:
            return verifier.verify(pymacaroons.Macaroon.deserialize(text), self.key)
        except pymacaroons.exceptions.MacaroonException:
            return False


class Biscuit:
    CHECKS = "check if scope($s), {scopes}.contains($s); check if time($t), $t < {expires};"

    def __init__(self) -> None:
        keys = biscuit.KeyPair()
        self.private_key, self.public_key = keys.private_key, keys.public_key
        self.policy = biscuit.Policy("allow if subject($anyone)")
        self.limits = biscuit.AuthorizerBuilder().limits()
        self.limits.max_time = timedelta(seconds=1)  # the default fails on a busy machine
        root = biscuit.Biscuit.from_base64(self.mint(), self.public_key)
        self.parent = root.append(biscuit.BlockBuilder(self.CHECKS, self.terms(MIDDLE, 1800)))

    def terms(self, scopes: list[str], ttl: int) -> dict[str, object]:
        return {"scopes": set(scopes), "expires": datetime.now(UTC) + timedelta(seconds=ttl)}

    def mint(self) -> str:
        builder = biscuit.BiscuitBuilder('subject("alice");' + self.CHECKS, self.terms(ROOT, 3600))
        return builder.build(self.private_key).to_base64()

    def delegate(self) -> str:
        block = biscuit.BlockBuilder(self.CHECKS, self.terms(LEAF, 600))
        return self.parent.append(block).to_base64()

    def verify(self, text: str, scope: str) -> bool:
        builder = biscuit.AuthorizerBuilder("scope({scope});", {"scope": scope})
        builder.set_time()
        builder.set_limits(self.limits)
        builder.add_policy(self.policy)
        try:
            builder.build(biscuit.Biscuit.from_base64(text, self.public_key)).authorize()
        except biscuit.AuthorizationError:
            return False
        return True


class Tenuo:
    """Its calls always carry a holder's signature. That is made beforehand, outside the timing."""

    def __init__(self) -> None:
        self.keys = [tenuo.SigningKey.generate() for _ in range(4)]
        self.holders = [key.public_key for key in self.keys]
        self.authorizer = tenuo.Authorizer([self.holders[0]])
        root = tenuo.Warrant.from_base64(self.mint())
        self.chain = [root, self.narrow(root, 1, MIDDLE, 1800)]
        self.signatures: dict[tuple[str, str], bytes] = {}

    def narrow(self, parent: tenuo.Warrant, by: int, scopes: list[str], ttl: int) -> tenuo.Warrant:
        tools = {scope: {} for scope in scopes}
        return parent.attenuate(tools, self.keys[by], ttl, self.holders[by + 1])

    def mint(self) -> str:
        tools = {scope: {} for scope in ROOT}
        return tenuo.Warrant.issue(self.keys[0], tools, 3600, self.holders[1]).to_base64()

    def delegate(self) -> str:
        return tenuo.encode_warrant_stack([*self.chain, self.narrow(self.chain[1], 2, LEAF, 600)])

    def verify(self, text: str, scope: str) -> bool:
        chain = tenuo.decode_warrant_stack_base64(text)
        if (text, scope) not in self.signatures:
            signature = chain[-1].sign(self.keys[3], scope, {}, int(time.time()))
            self.signatures[text, scope] = bytes(signature)
        try:
            self.authorizer.check_chain(chain, scope, {}, self.signatures[text, scope])
        except TenuoError:
            return False
        return True


def verifying(side: Subgrant | Pymacaroons | Biscuit | Tenuo) -> Callable[[], bool]:
    text = side.delegate()
    if not side.verify(text, "Read") or side.verify(text, "Write"):
        raise SystemExit(f"{type(side).__name__} does not enforce its last hop")
    return partial(side.verify, text, "Read")


def race(jobs: list[Callable[[], object]]) -> list[float]:
    """The microseconds that one call of each job takes."""
    calls = [max(1, int(ROUND_SECONDS * 20 / timeit.timeit(job, number=20))) for job in jobs]
    rounds = [
        [timeit.timeit(job, number=n) / n for job, n in zip(jobs, calls, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [min(times) * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    sides = [Subgrant(), Pymacaroons(), Biscuit(), Tenuo()]
    print("µs a call", *(f"{type(side).__name__:>12}" for side in sides), "  against the fastest")
    for name, target, jobs in [
        ("verify", 30, [verifying(side) for side in sides]),
        ("mint", 5, [side.mint for side in sides]),
        ("delegate", 5, [side.delegate for side in sides]),
    ]:
        own, *peers = times = race(jobs)
        ratio = f"  {min(peers) / own:.1f}x (target {target}x)"
        print(f"{name:9}", *(f"{each:12.2f}" for each in times), ratio)


if __name__ == "__main__":
    main()
