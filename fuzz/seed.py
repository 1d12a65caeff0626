"""Writes each fuzz target's first corpus from the test vectors."""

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
        save("token_text", value.encode())
        save("token_bytes", frame)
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
