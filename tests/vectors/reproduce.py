"""Rebuilds every vector from its recipe by docs/format.md, with none of the library's code.

With --write it stores what it builds, for a new vector.
"""

import base64
import hashlib
import hmac
import json
import sys
from decimal import Decimal
from pathlib import Path

from cbor2 import dumps

HERE = Path(__file__).parent
FILES = {path.stem: json.loads(path.read_text("utf-8")) for path in HERE.glob("*.json")}
TOKENS = FILES["tokens"]
ROOT_KEYS = {key["id"]: key["secret"] for key in FILES["keyring"]["keys"]}
FIELDS = """nonce agent key_id subject bound issued purpose ttl not_before scopes tier audience workspace
    exclude classes arguments depth steps budget rate escalate_at approve custom unknown""".split()
SETS = {"scopes", "audience", "workspace", "exclude", "approve"}


def mac(key: bytes, label: str, item: bytes) -> bytes:
    return hmac.digest(key, label.encode() + b"\0" + item, "sha256")


def digest(label: str, value: object) -> bytes:
    return hashlib.sha256(label.encode() + b"\0" + dumps(value)).digest()


def text(prefix: str, frame: bytes) -> str:
    return prefix + base64.urlsafe_b64encode(frame).decode().rstrip("=")


def replace(data: bytes, edit: list[str] | None) -> bytes:
    if not edit:
        return data
    old, new = map(bytes.fromhex, edit)
    assert data.count(old) == 1, f"{edit[0]} must occur once"
    return data.replace(old, new)


def named_key(key: dict) -> bytes:
    secret = bytes.fromhex(key.get("root_key") or ROOT_KEYS[key["key_id"]])
    for segment in key["owner"].split("/") if key["kind"] == "agent" else [key["owner"]]:
        secret = mac(secret, key["kind"], segment.encode())
    return secret


def hop_bytes(hop: dict) -> bytes:
    def value(field: str) -> object:
        if field in SETS:
            return "".join(member + "\0" for member in hop[field])
        return bytes.fromhex(hop[field]) if field in ("nonce", "key_id") else hop[field]

    entries = {key: value(field) for key, field in enumerate(FIELDS) if field in hop}
    return replace(dumps(entries), hop.get("replace"))


def hops(name: str) -> list[dict]:
    token = TOKENS[name]
    return (hops(token["parent"]) if "parent" in token else []) + [token["hop"]]


def hop_id(name: str) -> bytes:
    return bytes.fromhex("".join(hop["nonce"] for hop in hops(name)))


def tag(name: str) -> bytes:
    token = TOKENS[name]
    if "parent" not in token:
        root_key = token.get("root_key") or ROOT_KEYS[token["hop"]["key_id"]]
        return mac(bytes.fromhex(root_key), "root", hop_bytes(token["hop"]))
    key = tag if token.get("without_agent_key") else secret
    return mac(key(token["parent"]), "hop", hop_bytes(token["hop"]))


def secret(name: str) -> bytes:
    chain = hops(name)
    if not any(hop.get("bound") for hop in chain):
        return tag(name)
    agent = {"kind": "agent", "key_id": chain[0]["key_id"], "owner": chain[-1]["agent"]}
    return mac(named_key(agent), "bind", tag(name))


def parse(json_text: str) -> object:
    return json.loads(
        json_text,
        object_pairs_hook=lambda pairs: dict(sorted(pairs, key=lambda pair: pair[0].encode())),
        parse_int=lambda digits: -0.0 if digits == "-0" else int(digits),
    )


def action_digest(action: dict) -> bytes:
    cost = int(Decimal(action["cost"]) * 10**6) if "cost" in action else None
    arguments = parse(action.get("arguments", "{}"))
    return digest("action", [action["scope"], arguments, action.get("paths", []), cost])


def message(kind: str, recipe: dict, fields: list) -> str:
    signer = recipe["signer"]
    key = secret(signer) if isinstance(signer, str) else named_key(signer)
    body = dumps(fields)
    return text(f"sg{kind}1_", dumps([body, mac(key, recipe.get("label", kind), body)]))


def token_text(name: str) -> str:
    token = TOKENS[name]
    frame = dumps([*map(hop_bytes, hops(name)), tag(token.get("tag_of", name))])
    frame = replace(frame, token.get("replace")) + bytes.fromhex(token.get("append", ""))
    return text("subg1_", frame)[: token.get("cut")]


def receipt_frame(receipt: dict) -> bytes:
    call, caller = receipt["action"], receipt["hop"]
    result = digest("result", parse(receipt["result"]))
    fields = [receipt["audience"], call["scope"], action_digest(call), result]
    body = dumps([hop_id(caller), *fields, receipt["succeeded"], receipt["time"]])
    macs = []
    while caller := TOKENS[caller].get("parent"):
        macs.insert(0, mac(secret(receipt.get("signer", caller)), "receipt", body))
    return dumps([body, *macs])


def built():
    """Yields each recipe, a field of it, and what that field must hold."""
    for name, token in TOKENS.items():
        yield token, "id", ".".join(hop["nonce"] for hop in hops(name))
        yield token, "text", token_text(name)
    for key in FILES["keys"].values():
        body = dumps([bytes.fromhex(key["key_id"]), key["owner"]])
        yield key, "text", text(f"sg{key['kind']}1_", dumps([body, named_key(key)]))
    for case in FILES["decisions"]["cases"]:
        if proof := case.get("proof"):
            call = action_digest(proof.get("action", case["action"]))
            fields = [proof["audience"], call, proof["time"], bytes.fromhex(proof["nonce"])]
            yield proof, "text", message("proof", proof, fields)
        if approval := case.get("approval"):
            call = action_digest(approval.get("action", case["action"]))
            fields = [hop_id(approval["hop"]), approval["audience"], call, approval["expires"]]
            fields.append(bytes.fromhex(approval["nonce"]))
            yield approval, "text", message("approval", approval, fields)
        if case["expect"]["decision"] == "needs_approval":
            request = [hop_id(case["token"]), FILES["decisions"]["audience"], action_digest(case["action"])]
            yield case["expect"], "pending", digest("pending", request)[:16].hex()
    for case in FILES["reports"]["cases"]:
        report = case["report"]
        for receipt in report["receipts"]:
            yield receipt, "text", text("sgreceipt1_", receipt_frame(receipt))
        chain, receipts = map(hop_bytes, hops(report["hop"])), map(receipt_frame, report["receipts"])
        fields = [list(chain), report["task"], report["payload"], list(receipts)]
        yield report, "text", message("report", report, fields)


def main() -> None:
    values = list(built())
    if sys.argv[1:] == ["--write"]:
        for recipe, field, value in values:
            recipe[field] = value
        for name, content in FILES.items():
            (HERE / f"{name}.json").write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
    for recipe, field, value in values:
        if recipe.get(field) != value:
            sys.exit(f"the {field} of this vector should be {value}:\n{json.dumps(recipe, indent=2)}")
    print(f"reproduced {len(values)} values")


if __name__ == "__main__":
    main()
