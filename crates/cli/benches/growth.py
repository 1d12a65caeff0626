#!/usr/bin/env python3
"""Shows how each command's processor time and peak memory grow with ten times the input.

The sizes take turns, and each figure is the least of its rounds. Starting the process is part of
every figure, so the last column gives the growth of the time beyond that. Needs GNU time.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

Call = tuple[list[str], str]
"""A command's arguments, and its standard input."""


class Machine:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.environment = {"PATH": os.environ["PATH"], "SUBGRANT_HOME": str(folder / "home")}

    def run(self, arguments: list[str], given: str = "", wrapper: Iterable[str] = ()) -> str:
        command = [*wrapper, self.binary, *arguments]
        done = subprocess.run(command, input=given, env=self.environment, cwd=self.folder, text=True, capture_output=True)
        if done.returncode != 0:
            raise SystemExit(f"{arguments[:2]}: {done.stdout[-300:]}{done.stderr}")
        return done.stdout

    def write(self, text: str) -> str:
        with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as file:
            file.write(text)
        return file.name

    def measure(self, call: Call) -> tuple[float, int]:
        """Seconds and KiB. A child of this script would count the script's memory as its own."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.run(*call, wrapper=["time", "-f", "%M", "-o", "peak"])
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return seconds, int((self.folder / "peak").read_text())


MINT = ["mint", "--subject=alice", "--agent=lead", "--ttl=1h", "--max-depth=32"]
ANY = [*MINT, "--scope=*"]


def steps(m: Machine, actions: Iterable[str], facts: str = "") -> str:
    return m.write("".join(f"[[step]]\nminute=1\nneeded=true\naction='{a}'\n{facts}\n" for a in actions))


def of_chain(m: Machine, root: list[str], hops: list[list[str]], action: list[str]) -> dict[str, Call]:
    """Every command that reads a token, and those that read the log of one call by each hop."""
    parent = token = m.run([*MINT, *root])
    log = m.folder / "home/audit.jsonl"
    log.unlink(missing_ok=True)
    m.run(["check", *action], token)
    for flags in hops:
        parent, token = token, m.run(["delegate", "--agent=a", *flags], token)
    m.run(["check", *action], token)
    rows = log.read_text()
    run = json.loads(rows.splitlines()[0])["run"]
    runs = m.write("".join(rows.replace(run, f"{n:032x}") for n in range(20)))
    hop = json.loads(m.run(["inspect", "--json"], token))["hops"][-1]["id"]
    sign = ["report", "sign", "--task=t", "--payload=1"]
    verify = [f"--report-file={m.write(m.run(sign, token))}", f"--hop={hop}", f"--schema={m.write('{}')}"]
    return {
        "mint": ([*MINT, *root], ""),
        "delegate": (["delegate", "--agent=a", *hops[-1]], parent),
        "inspect": (["inspect"], token),
        "check": (["check", *action], token),
        "usage": (["usage"], token),
        "effective": (["effective", m.write(parent), m.write(token)], ""),
        "report sign": (sign, token),
        "report verify": (["report", "verify", "--task=t", *verify], parent),
        "trace": (["trace", runs, "--html=page.html"], ""),
        "suggest": (["suggest", runs, "--without-rules"], ""),
    }


def hops(m: Machine, n: int) -> dict[str, Call]:
    return of_chain(m, ["--scope=s"], [["--scope=s", "--steps=1000"]] * n, ["--scope=s"])


def scopes(m: Machine, n: int) -> dict[str, Call]:
    flags = [f"--scope=s{i}" for i in range(n)]
    return of_chain(m, flags, [flags], flags[-1:])


def rules(m: Machine, n: int) -> dict[str, Call]:
    flags = ["--scope=s", *(f"--arg=s:a{i} 1..9" for i in range(n))]
    return of_chain(m, flags, [flags], ["--scope=s", f"--args={json.dumps({f'a{i}': 5 for i in range(n)})}"])


def token_chars(m: Machine, n: int) -> dict[str, Call]:
    """The shortest names, in the sets that are compared with each other."""
    names = [a + b for a in "abcdefghijklmnopqrstuvwxyz" for b in "abcdefghijklmnopqrstuvwxyz"][: n // 20]
    flags = [f"--scope={name}" for name in names] + [f"--workspace=/{name}" for name in names]
    return of_chain(m, flags, [flags], ["--scope=aa", "--path=/aa/file"])


def json_kb(m: Machine, n: int) -> dict[str, Call]:
    lead = m.run([*ANY, "--arg=s:list 0..9"])
    token = m.run(["delegate", "--agent=a"], lead)
    value = m.write(json.dumps({"list": [1] * 100 * n} | {f"Key{i}": [i, "text"] for i in range(25 * n)}))
    hop = json.loads(m.run(["inspect", "--json"], token))["hops"][-1]["id"]
    sign = ["report", "sign", "--task=t", f"--payload-file={value}"]
    schema = m.write('{"additionalProperties": {"items": {"type": ["integer", "string"]}}}')
    verify = [f"--report-file={m.write(m.run(sign, token))}", f"--hop={hop}", f"--schema={schema}"]
    return {
        "check": (["check", "--scope=s", f"--args-file={value}"], token),
        "report sign": (sign, token),
        "report verify": (["report", "verify", "--task=t", *verify], lead),
    }


def tools(m: Machine, n: int) -> dict[str, Call]:
    token, log = m.run(ANY), m.folder / "home/audit.jsonl"
    log.unlink(missing_ok=True)
    m.run(["check", "--scope=TOOL", "--path=/srv/TOOL/file"], token)
    names = [f"group{i % 37}.tool{i}" for i in range(n)]
    rows = m.write("".join(log.read_text().replace("TOOL", name) for name in names))
    catalog = m.write("".join(f"[tools.'{name}']\ntier = 1\npaths = []\n" for name in names))
    ask = json.dumps({"tool_name": names[-1], "tool_input": {}, "cwd": "/"})
    return {
        "hook": (["hook", f"--catalog={catalog}", f"--token-file={m.write(token)}"], ask),
        "replay list": (["replay", steps(m, names)], token),
        "replay log": (["replay", rows, "--html=page.html"], token),
        "trace": (["trace", rows], ""),
        "suggest": (["suggest", rows], ""),
    }


def runs(m: Machine, n: int) -> dict[str, Call]:
    """Each run is granted, and uses, a scope of its own."""
    token, log = m.run(ANY), m.folder / "home/audit.jsonl"
    log.unlink(missing_ok=True)
    m.run(["check", "--scope=TOOL"], m.run([*MINT, "--scope=TOOL"]))
    row = log.read_text()
    run = json.loads(row)["run"]
    rows = m.write("".join(row.replace(run, f"{i:032x}").replace("TOOL", f"s.{i}") for i in range(n)))
    return {"replay": (["replay", rows], token), "trace": (["trace", rows], ""), "suggest": (["suggest", rows], "")}


def tokens(m: Machine, n: int) -> dict[str, Call]:
    """Each has 300 scopes, of which one is its own."""
    shared = [f"--scope=all.{i}" for i in range(299)]
    return {"effective": (["effective", *(m.write(m.run([*MINT, *shared, f"--scope=s{i}"])) for i in range(n))], "")}


INPUTS: list[tuple[Callable[[Machine, int], dict[str, Call]], int]] = [
    (hops, 32),
    (scopes, 300),
    (rules, 50),
    (token_chars, 8_000),
    (json_kb, 1_000),
    (tools, 1_000),
    (runs, 2_000),
    (tokens, 30),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=[make.__name__ for make, _ in INPUTS])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        m = Machine(options.binary.resolve(), Path(folder))
        start = min(m.measure((["--version"], ""))[0] for _ in range(20))
        print(f"{'input':18}{'command':15}{'ms':>8}{'MiB':>7}{'time':>8}{'memory':>8}{'beyond':>8}")
        for make, size in (entry for entry in INPUTS if options.only in (None, entry[0].__name__)):
            small, large = make(m, size // 10), make(m, size)
            for name in large:
                rounds = [(*m.measure(small[name]), *m.measure(large[name])) for _ in range(options.rounds)]
                less, less_kib, more, kib = map(min, zip(*rounds))
                beyond = f"{(more - start) / (less - start):7.1f}x" if less > 1.2 * start else ""
                growth = f"{more / less:7.1f}x{kib / less_kib:7.1f}x{beyond}"
                print(f"{f'{size} {make.__name__}':18}{name:15}{more * 1e3:8.1f}{kib / 1024:7.1f}{growth}")


if __name__ == "__main__":
    main()
