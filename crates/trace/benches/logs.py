#!/usr/bin/env python3
"""Times `subgrant trace` and `subgrant suggest` against `jq -c .` on one large audit log.

The binary itself records a run of four agents. The log repeats those rows with new run ids,
times and paths, ten runs at a time. The commands take turns, print to /dev/null, and the
median of each is reported with its peak resident memory (Linux only).
"""

import argparse
import datetime
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROWS_PER_RUN = 1_000
RUNS_AT_ONCE = 10
RECORD = """
lead=$("$0" mint --subject alice --agent lead --purpose 'answer the ticket' --ttl 24h \
    --scope 'fs.*' --scope 'crm.*' --tier 3 --workspace /srv --budget 100)
reader=$("$0" delegate --agent reader --purpose 'find the logs' --scope fs.read --tier 1 <<<"$lead")
writer=$("$0" delegate --agent writer --purpose 'save a draft' --scope 'fs.*' <<<"$lead")
search=$("$0" delegate --agent search --workspace /srv/app <<<"$reader")
for token in "$lead" "$reader" "$writer" "$search"; do
    for scope in fs.read fs.read fs.write; do
        "$0" check --scope $scope --tier 1 --path /srv/app/FILE --cost 0.001 <<<"$token" || [ $? = 1 ]
    done
done
"""


def write_log(binary: Path, folder: Path, rows: int) -> Path:
    environment = {"PATH": os.environ["PATH"], "SUBGRANT_HOME": str(folder / "home")}
    subprocess.run(["bash", "-ec", RECORD, binary], env=environment, check=True, capture_output=True)
    seeds = [(line, json.loads(line)) for line in (folder / "home/audit.jsonl").open()]
    start = datetime.datetime.now(datetime.timezone.utc)
    path = folder / "large.jsonl"
    with path.open("w") as log:
        for row in range(rows):
            line, record = seeds[row // RUNS_AT_ONCE % len(seeds)]
            run = row // (ROWS_PER_RUN * RUNS_AT_ONCE) * RUNS_AT_ONCE + row % RUNS_AT_ONCE
            when = start + datetime.timedelta(milliseconds=row)
            line = line.replace(record["run"], f"{run:032x}").replace(record["time"], when.isoformat())
            log.write(line.replace("FILE", f"{row % 97}/{row}.txt"))
    return path


def measure(command: list) -> tuple[float, int]:
    """Seconds and peak KiB. The kernel's figure at exit would count this script's memory too."""
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) if found else peak
        time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - began, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default="target/release/subgrant")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    binary = options.binary.resolve()

    with tempfile.TemporaryDirectory() as folder:
        log = write_log(binary, Path(folder), options.rows)
        runs = json.loads(subprocess.check_output([binary, "trace", "--json", log]))["runs"]
        hops = [hop for run in runs for hop in run["hops"]]
        if sum(hop["steps"] + hop["denied"] for hop in hops) != options.rows:
            raise SystemExit("trace did not count every row")
        version = subprocess.check_output(["jq", "--version"], text=True).strip()
        print(f"{options.rows} rows, {len(hops)} hops, {log.stat().st_size / 1e6:.0f} MB, {version}")

        commands = {"jq -c .": ["jq", "-c", ".", log]}
        commands |= {name: [binary, name, log] for name in ("trace", "suggest")}
        rounds = [[measure(command) for command in commands.values()] for _ in range(options.rounds)]

    medians = [statistics.median(seconds for seconds, _ in turns) for turns in zip(*rounds)]
    for name, seconds, turns in zip(commands, medians, zip(*rounds)):
        peak = max(peak for _, peak in turns) / 1024
        print(f"{name:8} {seconds:7.2f} s {medians[0] / seconds:6.1f}x {peak:7.1f} MiB")


if __name__ == "__main__":
    main()
