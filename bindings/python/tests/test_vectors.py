"""The vectors that every implementation shares."""

import json
from pathlib import Path

import pytest
from subgrant import AgentKey, Holder, Keyring, ReportError, Store, Verifier

FOLDER = Path(__file__).parents[3] / "tests" / "vectors"
KEYRING = Keyring.from_json((FOLDER / "keyring.json").read_text())
KEYS, TOKENS, DECISIONS, REPORTS = (
    json.loads((FOLDER / f"{name}.json").read_bytes())
    for name in ("keys", "tokens", "decisions", "reports")
)


def facts(action):
    return {
        key: json.loads(value) if key == "arguments" else value for key, value in action.items()
    }


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_key(key):
    derive = {"agent": KEYRING.agent_key, "approver": KEYRING.approver_key}[key["kind"]]
    assert derive(key["owner"], key_id=key["key_id"]).expose() == key["text"]


@pytest.mark.parametrize("case", DECISIONS["cases"], ids=lambda case: case["name"])
def test_decision(case):
    options = {"audience": DECISIONS["audience"], "clock": lambda: DECISIONS["now"]}
    if case.get("stateless"):
        verifier = Verifier.stateless(KEYRING, **options)
    else:
        verifier = Verifier(KEYRING, Store.memory(), **options)
    messages = {kind: case[kind]["text"] for kind in ("proof", "approval") if kind in case}
    decision = verifier.authorize(
        TOKENS[case["token"]]["text"], **facts(case["action"]), **messages
    )
    assert {field: decision.to_dict()[field] for field in case["expect"]} == case["expect"]
    assert bool(decision) is (case["expect"]["decision"] == "allow")


@pytest.mark.parametrize("case", REPORTS["cases"], ids=lambda case: case["name"])
def test_report(case):
    keys = [AgentKey(KEYS[case["lead_key"]]["text"])] if "lead_key" in case else []
    lead = Holder(TOKENS[case["lead"]]["text"], *keys)
    try:
        hop = TOKENS[case["hop"]]["id"]
        report = lead.verify_report(case["report"]["text"], hop=hop, task=case["task"])
        if claim := case.get("confirm"):
            result = {"result": json.loads(claim["result"])} if "result" in claim else {}
            report.confirm(**facts(claim["action"]), **result)
    except ReportError as error:
        outcome = error.reason
    else:
        outcome = "ok"
    assert outcome == case["expect"]
