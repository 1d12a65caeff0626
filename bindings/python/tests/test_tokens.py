"""Minting, delegating and reading tokens with Python's own types."""

import copy
import os
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from subgrant import (
    Caveats,
    DeniedError,
    Holder,
    InvalidError,
    Token,
    WiderError,
)

NOON = datetime(2040, 1, 1, 12, tzinfo=UTC)


def test_every_term_comes_back_as_it_went_in(mint, tmp_path):
    terms = {
        "scopes": ["crm.*", "pay"],
        "tier": 2,
        "not_before": NOON,
        "expires": NOON + timedelta(minutes=5),
        "audience": ["tools"],
        "workspace": [tmp_path],
        "exclude": [tmp_path / "private"],
        "classes": {"pii": 1},
        "args": ["pay:amount 1..5"],
        "max_depth": 3,
        "steps": 7,
        "budget": Decimal("0.000001"),
        "rate": "20/1m",
        "escalate_at": 2,
        "approve": ["pay"],
        "bound": True,
    }
    token = mint(**terms, custom={"region": ["eu"]}, ttl=None, purpose="why", issued_at=NOON)
    assert token.effective() == Caveats(**terms, custom=['region=["eu"]'])
    [hop] = Token(token.expose()).inspect().hops
    assert (hop.id, hop.agent, hop.purpose, hop.issued) == (token.id, "lead", "why", NOON)
    assert (token.subject, token.depth, token.bound) == ("alice", 0, True)


@pytest.mark.parametrize("ttl", ["30m", timedelta(minutes=30)])
def test_a_ttl_is_text_or_a_timedelta(mint, ttl):
    assert mint(ttl=ttl, issued_at=NOON).expires == NOON + timedelta(minutes=30)


@pytest.mark.parametrize("budget", [100, "100.00", Decimal("1E+2")])
def test_money_is_exact(mint, budget):
    assert mint(budget=budget).effective().budget == Decimal(100)


def test_zero_and_empty_are_limits(mint, verifier):
    assert verifier.authorize(mint(steps=0), "Read").reason == "steps"
    assert verifier.authorize(mint(tier=0), "Read", tier=1).reason == "tier"
    assert verifier.authorize(mint().delegate(agent="w", scopes=[]), "Read").reason == "scope"


@pytest.mark.parametrize("term", ["scopes", "audience", "workspace", "exclude", "args", "approve"])
def test_a_bare_string_is_not_a_list(mint, term):
    with pytest.raises(TypeError, match=f'"{term}" must be a list'):
        mint(**{term: "Read"})


@pytest.mark.parametrize(
    ("terms", "error", "message"),
    [
        ({"scope": ["Read"]}, TypeError, 'unexpected keyword argument "scope"'),
        ({"scopes": b"Read"}, TypeError, "must be a str"),
        ({"workspace": Path("/w")}, TypeError, "must be a list"),
        ({"budget": 0.1}, TypeError, "must be a Decimal"),
        ({"steps": True}, TypeError, "must be an int"),
        ({"bound": "no"}, TypeError, "True or False"),
        ({"ttl": 30}, TypeError, "timedelta"),
        ({"ttl": timedelta(seconds=-1)}, TypeError, "positive timedelta"),
        ({"expires": datetime(2040, 1, 1)}, TypeError, "time zone"),
        ({"ttl": "30"}, InvalidError, "duration"),
        ({"ttl": None}, InvalidError, "TTL or an expiry"),
        ({"steps": -2}, InvalidError, "negative"),
        ({"tier": 256}, InvalidError, "too large"),
        ({"budget": Decimal(-2)}, InvalidError, "negative"),
        ({"budget": Decimal("NaN")}, InvalidError, "not a number"),
        ({"budget": Decimal("1E+999999999")}, InvalidError, "not a number"),
        ({"budget": Decimal("1E-7")}, InvalidError, "six decimal places"),
        ({"purpose": "\ud800"}, InvalidError, "Unicode"),
    ],
)
def test_a_bad_term_is_refused_by_name(mint, terms, error, message):
    with pytest.raises(error, match=message):
        mint(**terms)


def test_a_wider_child_is_refused_or_clamped(mint):
    lead = mint(tier=1)
    with pytest.raises(WiderError) as refused:
        lead.delegate(agent="worker", tier=3)
    assert (refused.value.dimension, refused.value.asked, refused.value.limit) == ("tier", "3", "1")
    assert lead.delegate(agent="worker", tier=3, clamp=True).effective().tier == 1


def test_a_denial_survives_pickling(mint, verifier):
    with pytest.raises(DeniedError) as denied:
        verifier.require(mint(scopes=["Read"]), "Bash")
    copied = pickle.loads(pickle.dumps(denied.value))
    assert (type(copied), str(copied)) == (DeniedError, str(denied.value))
    assert (copied.reason, copied.depth, copied.agent) == ("scope", 0, "lead")


def test_a_token_can_sit_in_state_that_is_copied(mint):
    token = mint()
    state = copy.deepcopy([token, Holder(token)])
    assert state[0].expose() == state[1].token.expose() == token.expose()


def test_a_forked_process_makes_other_ids(mint):
    lead = mint()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, lead.delegate(agent="twin").id.encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        forked = pipe.read()
    os.waitpid(child, 0)
    assert forked.startswith(lead.id)
    assert forked != lead.delegate(agent="twin").id
