"""Writes each fuzz target's first corpus from the test vectors and the examples."""

import base64
import hashlib
import json
import sys
from pathlib import Path

from cbor2 import loads

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests" / "vectors"))
from reproduce import FILES, built, hop_bytes, hops

VALUES = [
    *["$5.25", "20/1m", "1h30m", "2 days", "2027-01-31T09:00:00+01:00", "/w/./app/../x"],
    *['region={"in": ["eu", 1.5]}', "pay:n -1..5.5", 'pay:to in "a",2,null', "pay:n=9007199254740993"],
    *["fs.*:p glob {a,b}/**/[x-z]*", "fs:p under /w", "web:u host *.wiki.test", "mail:to domain a.test"],
    *["git:force absent", json.dumps(FILES["keyring"])],
]
REQUESTS = [
    ["POST", "/v1/decide", '{"tool": "read", "arguments": {"n": 3, "path": "/w/app/x"}}'],
    ["POST", "/v1/decide", '{"tool": "erase", "arguments": {"path": ["/w/a", "/w/../b"]}}'],
    ["POST", "/v1/remote/decide", '{"call": {"kind": "resource", "name": "resources/read", "arguments": {"uri": "wiki://public/a"}}}'],
    ["POST", "/v1/remote/offered", '{"kind": "tool", "names": ["read", "erase"]}'],
    ["POST", "/v1/revoke", json.dumps({"hop": "0" * 32})],
    ["POST", "/v1/reports/verify", json.dumps({"report": "sgreport1_gkBA", "hop": "0" * 32, "task": "t"})],
    ["GET", "/v1/usage", ""],
    ["GET", "/v1/forward-auth/notes/a%20b?n=1", "", "subgrant-proof", "sgproof1_gkBA"],
    ["GET", "/v1/forward-auth/files/app/x", "", "origin", "http://localhost"],
    ["GET", "/v1/forward-auth/notes/../admin", "", "x-http-method-override", "PUT"],
    ["", "", '{"tool_name": "read", "tool_input": {"n": 3, "path": "x"}, "cwd": "/w"}'],
]


def save(target: str, seed: bytes) -> None:
    corpus = HERE / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


for _, field, value in built():
    if field != "text":
        save("values", value.encode())
        continue
    prefix, digits = value.split("_", 1)
    frame = base64.urlsafe_b64decode(digits + "==")
    if prefix == "subg1":
        save("tokens", value.encode())
        save("tokens", frame)
    else:
        save("messages", frame)
        save("messages", loads(frame)[0])

for case in FILES["decisions"]["cases"]:
    action = case["action"]
    facts = [action["scope"], (action.get("paths") or ["/w/app/x"])[0], action.get("arguments", "{}")]
    save("decisions", b"\xfe".join([*map(str.encode, facts), *map(hop_bytes, hops(case["token"]))]))
    save("values", facts[2].encode())

for value in VALUES:
    save("values", value.encode())

for request in REQUESTS:
    save("requests", b"\xfe".join(map(str.encode, request)))

for target, pattern in [
    ("mcp", "fuzz/seeds/mcp/*"),
    ("catalog", "fuzz/seeds/catalog.toml"),
    ("catalog", "examples/catalogs/*"),
    ("logs", "examples/summarizer/*.toml"),
]:
    for file in HERE.parent.glob(pattern):
        save(target, file.read_bytes())

for row in (HERE.parent / "examples/summarizer/audit.jsonl").read_bytes().splitlines(keepends=True):
    save("logs", row + row.replace(b'"agent":"', b'"agent":"<fuzz>'))
