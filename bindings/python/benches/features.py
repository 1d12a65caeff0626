"""Usage: features.py BASELINE [PATTERN]

Every feature beside the same job in Rust, and beside itself on a tenth of the input. BASELINE is
the `baseline` example of `subgrant-bindings`. The sides take turns, and the best round counts.
"""

import asyncio
import json
import math
import re
import sys
import time
from collections.abc import Callable
from subprocess import PIPE, Popen
from types import SimpleNamespace

from subgrant import Holder, Keyring, Pending, Store, Token, Verifier, guard, use

ROUNDS, ROUND_NS = 7, 5e6


def prepare(keyring: Keyring, job: SimpleNamespace) -> Callable[[], object]:
    text, scope, arguments = job.token, job.scope, job.arguments
    hooks = {"custom": {"region": lambda value, *_: value == "eu"}, "on_decision": len}
    hooks = hooks if job.hooks else {}
    if job.store:
        verifier = Verifier(keyring, Store.open(job.store), **hooks)
    else:
        verifier = Verifier.stateless(keyring, **hooks)
    token, approver = Token(text), keyring.approver_key("alice")
    holder = Holder(token, keyring.agent_key(token.agent))
    worker = holder.spawn(agent="worker") if job.step == "Report" else holder
    terms = {"agent": "worker", "scopes": job.scopes, "args": job.rules, "ttl": "1m"}
    names = ["tier", "paths", "classes", "cost", "arguments"]
    facts = {name: fact for name in names if (fact := getattr(job, name)) is not None}
    guarded = guard(
        verifier, scope=scope, tier=job.tier, classes=job.classes, paths=job.path_arguments
    )
    tool = guarded(lambda **_: None)

    @guarded
    async def async_tool(**_: object) -> None:
        pass

    def authorize() -> None:
        assert verifier.authorize(text, scope, **facts).allowed is not job.denied

    async def authorize_async() -> None:
        assert (await verifier.aio.authorize(text, scope, **facts)).allowed is not job.denied

    def call() -> None:
        with use(text):
            tool(**arguments)

    async def call_async() -> None:
        with use(text):
            await async_tool(**arguments)

    def report() -> object:
        signed = worker.report(arguments, task="task")
        return holder.verify_report(signed, hop=worker.token.id, task="task").payload

    return {
        "Mint": lambda: keyring.mint(subject="alice", **terms).expose(),
        "Delegate": lambda: token.delegate(**terms).expose(),
        "Parse": lambda: Token(text),
        "Inspect": token.inspect,
        "Effective": token.effective,
        "Authorize": authorize,
        "AuthorizeAsync": authorize_async,
        "VerifyAndCheck": lambda: verifier.require(verifier.verify(text), scope, **facts),
        "Guard": call,
        "GuardAsync": call_async,
        "Prove": lambda: holder.prove(scope, **facts),
        "Approve": lambda: approver.approve(Pending.of(token, scope, **facts)),
        "Report": report,
    }[job.step]


async def nanos_per_call(job: SimpleNamespace, step: Callable[[], object], calls: int) -> float:
    waits, start = job.step.endswith("Async"), time.perf_counter_ns()
    for _ in range(calls):
        result = step()
        if waits:
            await result
    return (time.perf_counter_ns() - start) / calls


def row(name: str, *cells: str) -> None:
    print(f"{name:36}", *(f"{cell:>14}" for cell in cells), sep="")


async def main(rust: Popen[str], pattern: str = "") -> None:
    setup = json.loads(rust.stdout.readline())
    keyring, previous = Keyring.from_json(setup["keyring"]), (math.nan, math.nan)
    row("", "Python, µs", "Rust, µs", "Python / Rust", "10x input", "10x in Rust")
    for index, job in enumerate(SimpleNamespace(**job) for job in setup["jobs"]):
        if not re.search(pattern, job.name):
            continue
        step, theirs = prepare(keyring, job), math.inf
        ours = min([await nanos_per_call(job, step, 1) for _ in range(2)])
        for _ in range(ROUNDS):
            calls = math.ceil(ROUND_NS / ours)
            ours = min(ours, await nanos_per_call(job, step, calls))
            print(index, calls, file=rust.stdin, flush=True)
            theirs = min(theirs, float(rust.stdout.readline()))
        ratios = [ours / theirs, ours / previous[0], theirs / previous[1]][
            : 3 if job.tenfold else 1
        ]
        row(job.name, f"{ours / 1e3:.2f}", f"{theirs / 1e3:.2f}", *(f"{r:.1f}x" for r in ratios))
        previous = ours, theirs


if __name__ == "__main__":
    with Popen(sys.argv[1], stdin=PIPE, stdout=PIPE, text=True) as baseline:
        asyncio.run(main(baseline, *sys.argv[2:]))
