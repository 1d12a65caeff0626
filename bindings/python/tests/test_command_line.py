"""Tokens, keys and stores are the command line's own."""

import json
import os
from pathlib import Path

import pytest
from subgrant import AgentKey, Holder, Home, Keyring, SetupError, Token

MINT = ["mint", "--subject=alice", "--agent=lead", "--scope=Read", "--scope=Write", "--ttl=1h"]


@pytest.fixture
def subgrant(run, build_folder):
    return lambda *arguments, **options: run(build_folder / "debug/subgrant", *arguments, **options)


def test_both_sides_count_on_one_store_and_write_one_log(subgrant):
    lead = Token(subgrant(*MINT, "--steps=2"))
    worker = lead.delegate(agent="worker", scopes=["Read"]).expose()
    verifier = Home().verifier()
    assert verifier.authorize(worker, "Read")
    subgrant("check", "--scope=Read", stdin=worker)
    denial = subgrant("check", "--scope=Write", "--json", stdin=worker, status=1)
    assert verifier.authorize(worker, "Write").to_dict() == json.loads(denial)
    assert verifier.authorize(worker, "Read").reason == "steps"
    assert len((Home().path / "audit.jsonl").read_text().splitlines()) == 5


def test_a_running_verifier_sees_revocation_and_retirement(subgrant):
    keyring, verifier = Home().keyring(), Home().verifier()
    first, second = (keyring.mint(subject="a", agent="b", scopes=["*"], ttl="1h") for _ in range(2))
    subgrant("revoke", first.id)
    assert [verifier.authorize(t, "Read").reason for t in (first, second)] == ["revoked", None]
    subgrant("key", "rotate")
    subgrant("key", "retire", second.key_id)
    assert verifier.authorize(second, "Read").reason == "unknown_key"
    assert verifier.authorize(subgrant(*MINT), "Read")


def test_a_rotation_is_saved(subgrant):
    keyring = Home().keyring()
    key_id = keyring.rotate()
    assert Token(subgrant(*MINT)).key_id == key_id == keyring.keys()[-1].id


def test_a_proof_from_python_passes_on_the_command_line(subgrant):
    token = subgrant(*MINT, "--bound")
    proof = Holder(token, AgentKey(subgrant("key", "agent", "lead"))).prove("Read")
    subgrant("check", "--scope=Read", stdin=token, status=1)
    subgrant("check", "--scope=Read", f"--proof={proof}", stdin=token)


def test_a_missing_or_broken_keyring_is_named_and_left_alone():
    file = Path(os.environ["SUBGRANT_HOME"], "keyring.json")
    with pytest.raises(SetupError, match=r"keyring\.json"):
        Keyring.load(file)
    file.write_text("{")
    with pytest.raises(SetupError, match=r"keyring\.json"):
        Home().keyring()
    assert file.read_text() == "{"
