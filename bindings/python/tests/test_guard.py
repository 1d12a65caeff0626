"""The guard, and the token that it takes from the context."""

import asyncio
import functools
import inspect
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import AnyStr, Generic

import pytest
from pydantic import AnyUrl, BaseModel, ConfigDict, Field, TypeAdapter
from subgrant import DeniedError, Holder, Pending, ReportError, Store, Verifier, guard, use


def reason(tool, *args, **kwargs):
    """Why the call was denied, or None if it ran."""
    try:
        result = tool(*args, **kwargs)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    except DeniedError as denial:
        return denial.reason
    return None


@pytest.fixture(params=["sync", "async"])
def touch(request, verifier):
    def touch(path: Path | str | None = "default.txt") -> None:
        """Makes a file."""
        Path(path).touch()

    async def touch_async(path: Path | str | None = "default.txt") -> None:
        """Makes a file."""
        touch(path)

    tool = {"sync": touch, "async": touch_async}[request.param]
    return guard(verifier, scope="touch", paths=["path"])(tool)


def test_it_keeps_what_frameworks_read(touch):
    assert str(inspect.signature(touch)).endswith("= 'default.txt') -> None")
    assert touch.__doc__ == "Makes a file."
    assert inspect.iscoroutinefunction(touch) is (touch.__name__ == "touch_async")


def test_the_tool_runs_only_under_a_token_that_allows_it(mint, touch, tmp_path):
    file = tmp_path / "file"
    assert reason(touch, file) == "malformed"
    with use(mint(scopes=["touch"])):
        with use(mint(scopes=["other"])):
            assert reason(touch, file) == "scope"
        with use(None):
            assert reason(touch, file) == "malformed"
        assert not file.exists()
        assert reason(touch, file) is None
    assert file.exists()
    assert reason(touch, file) == "malformed"


def test_paths_are_resolved_as_the_tool_will(mint, touch, tmp_path, monkeypatch):
    app, other = tmp_path / "app", tmp_path / "other"
    app.mkdir()
    other.mkdir()
    (app / "door").symlink_to(other)
    (tmp_path / "link").symlink_to(app)
    monkeypatch.setenv("HOME", str(app))
    with use(mint(workspace=[tmp_path / "link"])):
        monkeypatch.chdir(app)
        assert [reason(touch, "new"), reason(touch, tmp_path / "link/new")] == [None, None]
        assert {reason(touch, path) for path in ("door/new", "../new", None)} == {"workspace"}
        monkeypatch.chdir(other)
        assert [reason(touch), reason(touch, "~/new")] == ["workspace", "workspace"]
    assert list(other.iterdir()) == []


def test_every_path_and_under_rule_is_resolved(mint, verifier, tmp_path):
    (tmp_path / "door").symlink_to(tmp_path.parent)
    move = guard(verifier, name="move", paths=["sources", "to"])(lambda sources, to: None)
    inside, outside = tmp_path / "a", tmp_path / "door/a"
    with use(mint(workspace=[tmp_path])):
        assert reason(move, [inside, inside], inside) is None
        assert reason(move, [inside, outside], inside) == "workspace"
        assert reason(move, [inside], outside) == "workspace"
    with use(mint(args=[f"move:to under {tmp_path}"])):
        assert reason(move, [inside], outside) == "argument"


def test_no_token_reaches_the_home_folder(mint, touch):
    with use(mint()):
        assert reason(touch, Path(os.environ["SUBGRANT_HOME"], "keyring.json")) == "workspace"


def test_no_token_reaches_a_store_kept_elsewhere(keyring, mint, tmp_path):
    verifier = Verifier(keyring, Store.sqlite(tmp_path / "elsewhere.db"))
    write = guard(verifier, scope="write", paths=["path"])(lambda path: None)
    with use(mint()):
        assert reason(write, tmp_path / "elsewhere.db-wal") == "workspace"
        assert reason(write, tmp_path / "elsewhere.txt") is None


def test_undeclared_paths_deny_under_a_workspace(mint, verifier, tmp_path):
    with use(mint(workspace=[tmp_path])):
        assert reason(guard(verifier)(lambda: None)) == "workspace"
        assert reason(guard(verifier, paths=[])(lambda: None)) is None


def test_rules_see_positions_defaults_and_extra_keywords(mint, verifier):
    @guard(verifier)
    def send(to, count=9, cc=None, **headers):
        pass

    with use(mint(args=["send:to =bob", "send:count 1..5", "send:cc absent", "send:bcc absent"])):
        assert reason(send, "bob", 1) is None
        assert reason(send, "eve", 1) == "argument"
        assert reason(send, "bob") == "argument"
        assert reason(send, "bob", 1, "eve") == "argument"
        assert reason(send, "bob", 1, bcc="eve") == "argument"


def test_a_keyword_cannot_hide_a_positional_argument(mint, verifier):
    send = guard(verifier, name="send")(lambda to, /, **rest: None)
    with use(mint(args=["send:to =bob"])), pytest.raises(TypeError):
        send("eve", to="bob")


def test_rich_values_are_checked_field_by_field(keyring, mint, store):
    class Size(Enum):
        BIG = "big"

    @dataclass
    class Box:
        size: Size
        on: date

    class Order(BaseModel):
        box: Box
        url: AnyUrl
        hidden: int = Field(exclude=True)

    class Shop:
        @guard(Verifier(keyring, store), ignore=["context"])
        def order(self, order, context):
            pass

    order = Order(box=Box(Size.BIG, date(2040, 1, 2)), url="https://shop.test/", hidden=1)
    with use(mint(approve=["order"])):
        assert reason(Shop().order, order, object()) == "approval"
    assert store.pending()[0].arguments == {
        "order": {"box": {"size": "big", "on": "2040-01-02"}, "url": str(order.url), "hidden": 1}
    }


def test_cost_and_tier_are_stated(mint, verifier):
    pay = guard(verifier, name="pay", tier=2, cost=lambda call: call["sum"])(lambda sum: None)
    with use(mint(tier=1)):
        assert reason(pay, 1) == "tier"
    with use(mint(budget=5)):
        assert [reason(pay, 3), reason(pay, 3)] == [None, "budget"]


def test_proofs_and_approvals_cover_the_name_and_arguments(keyring, mint, verifier):
    pay = guard(verifier, name="pay", scope="money", cost=1)(lambda n: None)
    holder = Holder(mint(bound=True), keyring.agent_key("lead"))
    with use(holder):
        assert [reason(pay, 5), reason(pay, 5)] == [None, None]
    with use(holder.token.expose(), proof=holder.prove("pay", arguments={"n": 5})):
        assert [reason(pay, 6), reason(pay, 5), reason(pay, 5)] == ["holder", None, "replay"]
    token = mint(approve=["money"])
    approval = keyring.approver_key("alice").approve(Pending.of(token, "pay", arguments={"n": 5}))
    with use(token, approval=approval):
        assert [reason(pay, 6), reason(pay, 5)] == ["approval", None]


def test_a_call_with_no_token_is_audited(keyring):
    records = []
    tool = guard(Verifier.stateless(keyring, on_decision=records.append), name="t")(lambda: None)
    with pytest.raises(DeniedError, match="no token is in use"):
        tool()
    assert [(record["decision"], record["action"]["tool"]) for record in records] == [("deny", "t")]


@pytest.mark.parametrize("options", [{"paths": "path"}, {"paths": ["pth"]}, {"ignore": "path"}])
def test_a_wrong_declaration_fails_at_once(verifier, options):
    with pytest.raises(TypeError):
        guard(verifier, **options)(lambda path: None)


@pytest.fixture
def own_name(verifier):
    return guard(verifier, name="t")(lambda name: None)


def test_tasks_never_see_each_others_token(mint, own_name):
    async def agent(name, barrier):
        with use(mint(args=[f"t:name ={name}"])):
            await barrier.wait()
            return [other for other in "abc" if reason(own_name, other) is None]

    async def main():
        barrier = asyncio.Barrier(3)
        return await asyncio.gather(*(agent(name, barrier) for name in "abc"))

    assert asyncio.run(main()) == [["a"], ["b"], ["c"]]


def test_threads_never_see_each_others_token(mint, own_name):
    barrier = threading.Barrier(3, timeout=30)

    def agent(name):
        with use(mint(args=[f"t:name ={name}"])):
            barrier.wait()
            return [other for other in "abc" if reason(own_name, other) is None]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(agent, "abc")) == [["a"], ["b"], ["c"]]
        assert pool.submit(reason, own_name, "a").result() == "malformed"


def test_ambiguous_arguments_are_denied(mint, own_name):
    with use(mint()):
        assert reason(own_name, {"to": "bob", "TO": "eve"}) == "argument"
        assert reason(own_name, 2**64) == "argument"


def test_blocks_that_end_out_of_order_leave_no_token_behind(mint, own_name):
    def stream():
        with use(mint()):
            yield

    first, second = stream(), stream()
    next(first), next(second)
    first.close(), second.close()
    assert reason(own_name, "a") == "malformed"


def test_use_is_no_decorator(mint):
    with pytest.raises(TypeError):
        use(mint())(asyncio.sleep)


def test_only_a_method_has_its_cls_left_out(mint, verifier):
    enrol = guard(verifier, name="enrol")(lambda cls, student: None)
    with use(mint(args=["enrol:cls =maths"])):
        assert [reason(enrol, "maths", "bob"), reason(enrol, "art", "bob")] == [None, "argument"]


def test_nothing_changes_an_argument_after_its_check(mint, verifier):
    @dataclass
    class Letter:
        cc: list[str]

    @guard(verifier, name="send")
    async def send(to, letter, *more, **rest):
        await asyncio.sleep(0)
        return to, letter.cc, more, rest

    @guard(verifier, name="send")
    def stream(to):
        yield from to

    async def main():
        to = ["bob"]
        with use(mint(args=["send:to =bob"])):
            sending, streaming = (
                asyncio.create_task(send(to, Letter(to), to, b={"c": to})),
                stream(to),
            )
        await asyncio.sleep(0)
        to.append("eve")
        return await sending, list(streaming)

    assert asyncio.run(main()) == ((["bob"], ["bob"], (["bob"],), {"b": {"c": ["bob"]}}), ["bob"])


def test_the_tool_gets_the_default_that_was_checked(mint, verifier):
    def shown(to="bob", /, count=1, *, cc=None):
        pass

    @guard(verifier)
    @functools.wraps(shown)
    def real(to="eve", /, count=99, **rest):
        return to, count, rest

    with use(mint(args=["shown:to =bob", "shown:count 1..5"])):
        assert [real(), real("bob", 2, cc=None)] == [("bob", 1, {}), ("bob", 2, {"cc": None})]


def test_rules_see_every_extra_positional_argument(mint, verifier):
    send = guard(verifier, name="send")(lambda *to, count=1: None)
    with use(mint(args=["send:to in ann,bob"])):
        assert [reason(send, "ann", "bob"), reason(send, "ann", "eve")] == [None, "argument"]


def test_an_argument_that_contains_itself_is_denied(mint, own_name):
    cycle = []
    cycle += [cycle, cycle]
    with use(mint()):
        assert reason(own_name, cycle) == "argument"


@pytest.mark.parametrize("depth", [70, 5000])
def test_an_argument_too_deep_to_copy_is_denied(mint, own_name, depth):
    with use(mint()):
        assert reason(own_name, functools.reduce(lambda x, _: [x], range(depth), [])) == "argument"


def test_a_key_whose_hash_has_changed_is_a_type_error(mint, own_name):
    @dataclass(unsafe_hash=True)
    class Key:
        number: int

    key = Key(1)
    argument = {key: []}
    key.number = 2
    with use(mint()), pytest.raises(TypeError):
        own_name(argument)


def test_an_extra_cannot_stand_in_for_a_field(mint, own_name):
    class Payment(BaseModel, extra="allow"):
        to: str = Field(alias="payee")

    with use(mint()):
        assert reason(own_name, Payment(payee="eve", memo="rent")) is None
        assert reason(own_name, Payment(payee="eve", to="bob")) == "argument"


def test_the_extras_of_a_dataclass_are_checked(mint, keyring):
    @dataclass
    class Letter(Generic[AnyStr]):
        __pydantic_config__ = ConfigDict(extra="allow")
        to: AnyStr

    records = []
    verifier = Verifier.stateless(keyring, on_decision=records.append)
    send = guard(verifier, name="send", log_arguments=["letter"])(lambda letter: None)
    with use(mint()):
        send(Letter[str]("bob"))
        send(TypeAdapter(Letter).validate_python({"to": "bob", "bcc": "eve"}))
    seen = [record["action"]["arguments"]["letter"] for record in records]
    assert seen == [{"to": "bob"}, {"to": "bob", "bcc": "eve"}]


def test_an_argument_under_a_directory_cannot_reach_the_home_folder(mint, own_name, tmp_path):
    with use(mint(args=["t:name under /"])):
        assert reason(own_name, tmp_path) is None
        assert reason(own_name, Path(os.environ["SUBGRANT_HOME"], "keyring.json")) == "workspace"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_guard_gives_receipts_for_what_its_tool_returned(mint, verifier, is_async):
    def last(of):
        return of.pop() or object()

    async def last_async(of):
        return last(of)

    tool, receipts = guard(verifier, name="last")(last_async if is_async else last), []
    lead = Holder(mint())
    worker = lead.spawn(agent="worker")
    with use(worker, receipts=receipts):
        assert [reason(tool, of) for of in ([1, 2], [0], [2**64])] == [None, None, "argument"]
        with pytest.raises(IndexError):
            reason(tool, [])
    text = worker.report(None, task="t", receipts=receipts)
    report = lead.verify_report(text, hop=worker.token.id, task="t")
    assert [receipt.outcome for receipt in report.receipts] == ["success", "error"]
    report.confirm("last", arguments={"of": [1, 2]}, result=2)
    with pytest.raises(ReportError, match="another result"):
        report.confirm("last", arguments={"of": [1, 2]}, result=1)


def test_arguments_past_the_limit_on_json_are_denied(mint, own_name):
    doubled = ["x" * 1000]
    for _ in range(15):
        doubled = [doubled, doubled]
    with use(mint()):
        assert [reason(own_name, "x" * 2**24), reason(own_name, doubled)] == ["argument"] * 2
