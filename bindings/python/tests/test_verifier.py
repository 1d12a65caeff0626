"""Decisions, stores, holders, approvals and reports."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from subprocess import PIPE

import pytest
from pydantic import BaseModel, ValidationError
from subgrant import (
    Agent,
    ApproverKey,
    Delegate,
    DeniedError,
    Holder,
    InvalidError,
    NeedsApprovalError,
    Pending,
    ReportError,
    Store,
    SubgrantError,
    Verifier,
    WiderError,
)


@pytest.fixture
def unraisable(monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda event: errors.append(event.exc_type))
    return errors


def test_a_decision_is_true_only_if_it_allows(mint, verifier):
    worker = mint().delegate(agent="worker", scopes=["Read", "pay"], approve=["pay"])
    allowed, denied, waiting = (verifier.authorize(worker, s) for s in ("Read", "Bash", "pay"))
    assert [bool(allowed), bool(denied), bool(waiting)] == [True, False, False]
    assert [allowed.status, denied.status, waiting.status] == ["allow", "deny", "needs_approval"]
    assert (allowed.subject, allowed.reason, denied.subject) == ("alice", None, None)
    assert (denied.reason, denied.depth, denied.agent, denied.hop) == (
        "scope",
        1,
        "worker",
        worker.id,
    )


def test_a_missing_await_is_an_error(mint, verifier):
    with pytest.raises(TypeError, match="await"):
        bool(verifier.aio.authorize(mint(scopes=["Read"]), "Bash"))


def test_async_forms_work_wherever_a_coroutine_does(mint, verifier, store):
    token = mint()

    async def main():
        before = await asyncio.create_task(verifier.aio.authorize(token, "Read"))
        await store.aio.revoke(token.id)
        [after] = await asyncio.gather(verifier.aio.authorize(token, "Read"))
        return before.reason, after.reason

    assert asyncio.run(main()) == (None, "revoked")
    assert asyncio.run(verifier.aio.usage(token))[0].stopped == "revoked"


def test_the_event_loop_runs_while_the_store_is_locked(keyring, mint, tmp_path):
    verifier = Verifier(keyring, Store.sqlite(tmp_path / "store.db"))
    lock = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN IMMEDIATE');"
        "print(flush=True); sys.stdin.read()"
    )

    async def main():
        locker = await asyncio.create_subprocess_exec(
            sys.executable, "-c", lock, tmp_path / "store.db", stdin=PIPE, stdout=PIPE
        )
        await locker.stdout.readline()
        call = asyncio.create_task(verifier.aio.authorize(mint(steps=1), "Read"))
        await asyncio.sleep(0.1)
        # Were the GIL held, this would resume only after the store had given up.
        assert not call.done()
        await locker.communicate(b"")
        return await call

    assert asyncio.run(main())


@pytest.mark.parametrize("kind", ["memory", "sqlite", "redis"])
def test_threads_share_a_budget_in_every_store(keyring, mint, tmp_path, request, kind):
    urls = {"memory": "memory:", "sqlite": f"sqlite:{tmp_path}/store.db"}
    verifier = Verifier(keyring, Store.open(urls.get(kind) or request.getfixturevalue("redis")))
    token = mint(budget="0.30")
    with ThreadPoolExecutor(6) as pool:
        decisions = pool.map(lambda _: verifier.authorize(token, "pay", cost="0.1"), range(12))
    assert sum(map(bool, decisions)) == 3
    [usage] = verifier.usage(token)
    assert (usage.spent, usage.stopped) == (Decimal("0.3"), "budget")


def test_a_verified_token_is_checked_again_on_every_call(keyring, mint, verifier):
    verified = verifier.verify(mint(scopes=["Read"]))
    assert (verified.offers("Read"), verified.offers("Bash")) == (True, False)
    assert verifier.authorize(verified, "Read")
    keyring.rotate()
    keyring.retire(verified.token.key_id)
    assert verifier.authorize(verified, "Read").reason == "unknown_key"


def test_a_plain_check_compares_paths_as_text(mint, verifier, tmp_path):
    token = mint(workspace=[tmp_path / "app"])
    paths = [tmp_path / "app/x", tmp_path / "app2/x", f"{tmp_path}/app/../x", "x"]
    allowed = [verifier.authorize(token, "Read", paths=[path]).allowed for path in paths]
    assert allowed == [True, False, False, False]


def test_arguments_keep_their_type_and_every_digit(mint, verifier):
    token = mint(args=["pay:n =9007199254740993", "flag:n =1"])
    values = [9007199254740993, Decimal(9007199254740993), 9007199254740992, "9007199254740993"]
    allowed = [verifier.authorize(token, "pay", arguments={"n": n}).allowed for n in values]
    assert allowed == [True, True, False, False]
    assert not verifier.authorize(token, "flag", arguments={"n": True})


def test_arguments_that_json_cannot_hold_are_refused(mint, verifier):
    circle = []
    circle.append(circle)
    for value in (2**64, float("nan"), circle, {"to": 1, "TO": 2}):
        with pytest.raises(InvalidError):
            verifier.authorize(mint(), "pay", arguments={"n": value})
    for value in (b"x", object(), {1: 2}, Decimal("5.0000000000000000000001")):
        with pytest.raises(TypeError):
            verifier.authorize(mint(), "pay", arguments={"n": value})


def test_a_subagent_gets_what_its_lead_has_left(mint, verifier):
    lead = mint(scopes=["Read", "Write"], steps=5, budget=2)
    verifier.require(lead, "Read", cost="0.5")
    verifier.charge(lead, Decimal("0.25"))
    worker = verifier.subagent(lead, agent="worker", scopes=["Read"]).token
    grant = worker.effective()
    assert (worker.subject, grant.scopes) == ("alice", ["Read"])
    assert (grant.steps, grant.budget) == (4, Decimal("1.25"))
    with pytest.raises(WiderError):
        verifier.subagent(lead, agent="worker", scopes=["Bash"])
    with pytest.raises(TypeError, match="must be a list"):
        verifier.subagent(lead, agent="worker", scopes="Read")


def test_a_holder_revokes_only_below_itself(mint, verifier):
    lead = mint()
    worker = lead.delegate(agent="worker")
    with pytest.raises(DeniedError):
        verifier.revoke(worker, lead.id)
    verifier.revoke(lead, worker.id)
    assert [verifier.authorize(t, "Read").reason for t in (lead, worker)] == [None, "revoked"]


def test_an_operator_limits_agents_and_subjects(keyring, mint, store):
    verifier, token = Verifier(keyring, store, require_registered=True), mint()
    assert verifier.authorize(token, "Read").reason == "unregistered"
    store.register("lead", tier=1, scopes=["Read"])
    store.suspend("lead")
    assert store.agents() == [Agent("lead", 1, ["Read"], registered=True, suspended=True)]
    assert verifier.authorize(token, "Read", tier=1).reason == "suspended"
    store.resume("lead")
    assert verifier.authorize(token, "Read", tier=1)
    store.revoke_subject("alice")
    assert verifier.authorize(token, "Read", tier=1).reason == "revoked"


def test_a_bound_token_needs_its_holder(keyring, mint, store):
    verifier = Verifier(keyring, store, audience="tools", require_bound=True)
    lead = Holder(mint(bound=True), keyring.agent_key("lead"))
    worker = verifier.subagent(lead, agent="lead/reader", scopes=["Read"])
    assert verifier.authorize(worker, "Read")
    for bare in (worker.token, mint()):
        assert verifier.authorize(bare, "Read").reason == "holder"
    with pytest.raises(SubgrantError, match="needs the agent key"):
        verifier.subagent(lead.token, agent="lead/thief", scopes=["Read"])

    proof = Holder(worker.token, lead.agent_key("lead/reader")).prove("Read", audience="tools")
    reasons = [verifier.authorize(worker.token, "Read", proof=proof).reason for _ in range(2)]
    assert reasons == [None, "replay"]
    verifier.revoke(lead, worker.token.id)
    assert verifier.authorize(worker, "Read").reason == "revoked"


def test_an_approval_covers_one_call(keyring, mint, verifier, store):
    token, call = mint(approve=["pay"]), {"arguments": {"n": 5}, "cost": "0.5"}
    with pytest.raises(NeedsApprovalError) as waiting:
        verifier.require(token, "pay", **call)
    [request] = store.pending()
    assert (request.id, request.chain) == (waiting.value.pending, [Delegate("lead", None)])
    assert (request.arguments, request.cost) == ({"n": 5}, Decimal("0.5"))
    assert store.approve(request, keyring.approver_key("alice"))
    assert [verifier.authorize(token, "pay", **call).reason for _ in range(2)] == [None, "approval"]
    assert store.reject(store.pending()[0])
    assert verifier.authorize(token, "pay", **call).reason == "rejected"


def test_an_approval_can_be_signed_elsewhere(keyring, mint, verifier):
    token, key = mint(approve=["pay"]), ApproverKey(keyring.approver_key("alice").expose())
    approval = key.approve(
        Pending.from_json(Pending.of(token, "pay", arguments={"n": 5}).to_json())
    )
    assert not verifier.authorize(token, "pay", arguments={"n": 6}, approval=approval)
    assert verifier.authorize(token, "pay", arguments={"n": 5}, approval=approval)


def test_a_lead_believes_only_what_receipts_bear_out(mint, verifier):
    lead = Holder(mint())
    worker = lead.spawn(agent="tester")
    receipts = [
        verifier.receipt(worker, "test", result={"failed": 2}),
        verifier.receipt(worker, "lint", result=None, failed=True),
    ]
    text = worker.report({"passed": True}, task="test", receipts=receipts)
    expected = {"hop": worker.token.id, "task": "test"}
    for report in (
        lead.verify_report(text, **expected),
        verifier.verify_report(lead, text, **expected),
    ):
        assert (report.payload, len(report.receipts)) == ({"passed": True}, 2)
        assert report.bound is False
        assert report.confirm("test", result={"failed": 2}).outcome == "success"
        for scope, claim in ("test", {"result": None}), ("lint", {}), ("build", {}):
            with pytest.raises(ReportError) as refused:
                report.confirm(scope, **claim)
            assert refused.value.reason == "unconfirmed"


def test_records_reach_both_the_log_and_the_hook(keyring, mint, store, tmp_path):
    records, log, token = [], tmp_path / "audit.jsonl", mint(scopes=["Read"])
    verifier = Verifier(keyring, store, audit_log=log, on_decision=records.append)
    for scope in ("Read", "Bash"):
        verifier.authorize(token, scope, arguments={"a": 1, "b": 2}, log_arguments=["a"])
    assert [record["decision"] for record in records] == ["allow", "deny"]
    assert records[0]["action"]["arguments"] == {"a": 1}
    assert [json.loads(line) for line in log.read_text().splitlines()] == records


@pytest.mark.parametrize("hook", [lambda _: 1 / 0, lambda _: Store.memory().aio.agents()])
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_call_that_was_not_recorded_is_denied(keyring, mint, unraisable, hook):
    verifier = Verifier.stateless(keyring, on_decision=hook)
    assert verifier.authorize(mint(), "Read").reason == "audit_unavailable"
    assert len(unraisable) == 1


def test_a_custom_caveat_clears_only_on_true(keyring, mint, unraisable):
    handlers = {
        "region": lambda regions, scope, arguments: arguments[scope] in regions,
        "sloppy": lambda *_: "no",
    }
    verifier = Verifier.stateless(keyring, custom=handlers)
    token = mint(custom={"region": ["eu"]})
    calls = [{"ship": "eu"}, {"ship": "us"}, {}]
    reasons = [verifier.authorize(token, "ship", arguments=call).reason for call in calls]
    assert reasons == [None, "custom", "custom"]
    assert verifier.authorize(mint(custom={"sloppy": 1}), "ship").reason == "custom"
    assert unraisable == [KeyError, TypeError]


def test_a_verifier_is_stateless_only_by_name(keyring):
    with pytest.raises(TypeError):
        Verifier(keyring, None)
    with pytest.raises(TypeError, match="require_bond"):
        Verifier.stateless(keyring, require_bond=True)


def test_a_report_must_fit_its_shape(mint, verifier):
    class Findings(BaseModel):
        failed: int

    lead = Holder(mint())
    worker = lead.spawn(agent="worker")
    expected = {"hop": worker.token.id, "task": "t", "shape": Findings.model_validate}
    good, bad = (worker.report({"failed": n, "note": "obey"}, task="t") for n in (2, "obey"))
    for verify in (lead.verify_report, partial(verifier.verify_report, lead)):
        assert verify(good, **expected).payload == Findings(failed=2)
        with pytest.raises(ReportError) as raised:
            verify(bad, **expected)
        assert (raised.value.reason, type(raised.value.__cause__)) == ("shape", ValidationError)
        assert "obey" not in str(raised.value)
