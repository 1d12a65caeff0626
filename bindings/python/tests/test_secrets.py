"""No key, tag or token text shows in print, a pickle or an exception."""

import pickle
import re
import traceback
from types import SimpleNamespace

import pytest
from subgrant import (
    AgentKey,
    ApproverKey,
    Holder,
    Keyring,
    Pending,
    Store,
    SubgrantError,
    Token,
    Verifier,
    guard,
    use,
)

TERMS = {
    "agent": "w",
    "purpose": "p",
    "scopes": ["Read"],
    "tier": 1,
    "ttl": "1m",
    "expires": None,
    "audience": ["a"],
    "workspace": ["/w"],
    "exclude": ["/w/x"],
    "classes": {"pii": 1},
    "args": ["Read:n 1..2"],
    "steps": 1,
    "budget": 1,
    "rate": "1/1m",
    "approve": ["Read"],
    "custom": {"region": "eu"},
    "clamp": False,
}
FACTS = {
    "tool": "t",
    "tier": 1,
    "paths": ["/w"],
    "classes": {"pii": 1},
    "arguments": {"n": 1},
    "log_arguments": ["n"],
    "cost": 1,
    "caller": "lead",
    "proof": None,
    "approval": None,
    "at": None,
}


@pytest.fixture
def held(keyring, mint):
    token, agent, approver = mint(), keyring.agent_key("lead"), keyring.approver_key("alice")
    texts = [each.expose() for each in (token, agent, approver)]
    secrets = [text[-30:-6] for text in [*texts, *re.findall(r"[\w-]{40,}", keyring.expose_json())]]

    def shows(value):
        shown = f"{value} {value!r}"
        if isinstance(value, BaseException):
            shown += f"{traceback.format_exception(value)} {pickle.dumps(value)}"
            if shows(value.__cause__ or value.__context__):
                return True
        return any(secret in shown for secret in secrets)

    return SimpleNamespace(token=token, agent=agent, approver=approver, texts=texts, shows=shows)


def test_no_object_shows_or_pickles_its_secret(keyring, verifier, held):
    token = held.token
    holder = Holder(token, held.agent)
    objects = [token, held.agent, held.approver, keyring, holder, verifier.verify(token), verifier]
    for each in [*objects, verifier.aio, use(token.expose())]:
        assert not held.shows(each)
        with pytest.raises(TypeError):
            pickle.dumps(each)
    assert repr(keyring) == f"<Keyring of {token.key_id}>"


def misplace(secret, value):
    """`value` with `secret` in the place of each part of it in turn, and as a key."""
    yield secret
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], w, *value[index + 1 :]] for w in misplace(secret, item))
    elif isinstance(value, dict):
        if isinstance(secret, str):
            yield value | {secret: 1}
        for name, item in value.items():
            yield from (value | {name: wrong} for wrong in misplace(secret, item))


@pytest.fixture
def calls(keyring, verifier, store, held):
    """Each is a function, with arguments and keywords that it takes."""
    token, text = held.token, held.texts[0]
    holder = Holder(token, held.agent)
    worker = holder.spawn(agent="worker")
    narrow = token.delegate(agent="w", workspace=["/x"], args=["Read:n =2"])
    hop, report = worker.token.id, worker.report(1, task="t")
    expected, request = {"hop": hop, "task": "t"}, Pending.of(token, "Read")

    def guarded(path, scope, paths, cost):
        with use(token):
            return guard(verifier, scope=scope, paths=paths, cost=cost)(lambda path: 1)(path)

    return [
        (Token, [text], {}),
        (AgentKey, [held.texts[1]], {}),
        (ApproverKey, [held.texts[2]], {}),
        (Keyring.from_json, [keyring.expose_json()], {}),
        (Keyring.load, ["missing.json"], {}),
        (keyring.mint, [], {"subject": "alice"} | TERMS),
        (keyring.retire, ["00000000"], {}),
        (keyring.agent_key, ["lead"], {"key_id": token.key_id}),
        (keyring.approver_key, ["alice"], {"key_id": token.key_id}),
        (held.agent.derive, ["lead/w"], {}),
        (held.approver.approve, [request], {}),
        (token.delegate, [], TERMS),
        (Holder, [text, held.agent], {}),
        (holder.agent_key, ["lead/w"], {}),
        (holder.spawn, [], TERMS),
        (holder.prove, ["Read"], {"audience": "a"} | FACTS),
        (holder.prove_revocation, [hop], {"audience": "a"}),
        (worker.report, [1], {"task": "t", "receipts": ["r"]}),
        (holder.verify_report, [report], expected | {"shape": int}),
        (holder.verify_report(report, **expected).confirm, ["Read"], FACTS | {"result": 1}),
        (Pending.of, [text, "Read"], FACTS),
        (Pending.from_json, [request.to_json()], {}),
        (Verifier, [keyring, store], {"audience": "a", "require_bound": False, "clock": None}),
        (verifier.authorize, [text, "Read"], FACTS),
        (verifier.require, [narrow, "Read"], FACTS),
        (verifier.verify, [text], {}),
        (verifier.subagent, [text], TERMS),
        (verifier.usage, [text], {}),
        (verifier.charge, [text, 1], {}),
        (verifier.revoke, [text, hop], {"proof": None}),
        (verifier.receipt, [text, "Read"], FACTS | {"result": 1}),
        (verifier.verify_report, [text, report], expected),
        (Store.open, ["memory:"], {}),
        (store.revoke, [hop], {}),
        (store.revoke_subject, ["bob"], {"before": None}),
        (store.register, ["other"], {"tier": 1, "scopes": ["Read"]}),
        (store.suspend, ["other"], {}),
        (store.approve, [request, held.approver], {}),
        (guarded, ["/w", "Read", ["path"], 1], {}),
    ]


def test_a_token_or_key_in_the_wrong_place_shows_in_no_result_or_error(keyring, calls, held):
    forms = [[text, text[:-3], text + "\ud800", text.encode(), {"a": text}] for text in held.texts]
    forms.append([keyring.expose_json(), keyring.expose_json()[:-3]])
    refusals, leaks = 0, []
    for secret in (secret for form in forms for secret in form):
        for function, args, keywords in calls:
            # A secret as the name of a keyword is left out: Python itself repeats that.
            wrong = [(each, keywords) for each in list(misplace(secret, args))[1:]]
            wrong += [
                (args, keywords | {name: each})
                for name in keywords
                for each in misplace(secret, keywords[name])
            ]
            for wrong_args, wrong_keywords in wrong:
                try:
                    outcome = function(*wrong_args, **wrong_keywords)
                except (SubgrantError, TypeError) as error:
                    outcome, refusals = error, refusals + 1
                if held.shows(outcome):
                    leaks.append(f"{function.__qualname__}: {outcome!r}")
    assert leaks == []
    assert refusals > 1000
