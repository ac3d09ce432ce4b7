#!/usr/bin/env python3
"""Load traces into a throw-away ClickHouse, and check that GROUP BY gives memrep's totals.

Usage: demo.py BUILD [TRACE...]. Without traces, it records three.
"""

import contextlib
import csv
import hashlib
import io
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

Cell = tuple[tuple[str, ...], str]

GROUPINGS = ["mem", "file,op", "sym,dso,mem", "object", "comm,tid,cpu", "snoop,tlb,locked"]

# One port, on loopback. The password keeps out the machine's other users.
SERVER = """<yandex>
  <listen_host>127.0.0.1</listen_host> <tcp_port>{port}</tcp_port>
  <path>./data/</path> <tmp_path>./data/tmp/</tmp_path> <users_config>server.xml</users_config>
  <logger><level>warning</level><console>1</console></logger>
  <mark_cache_size>268435456</mark_cache_size> <timezone>UTC</timezone>
  <profiles><default/></profiles> <quotas><default/></quotas>
  <users><default>
    <password_sha256_hex>{digest}</password_sha256_hex> <networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile> <quota>default</quota>
  </default></users>
</yandex>"""
CLIENT = "<config><host>127.0.0.1</host><port>{port}</port><password>{password}</password></config>"


def output(*argv: str | Path, **options: Any) -> str:
    return str(subprocess.run(argv, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options).stdout)


def program(name: str) -> str:
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or sys.exit(f"fleet-demo: install {name}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def clickhouse(folder: Path) -> Iterator[list[str]]:
    """Run a server for the length of the block, and yield its client's command line."""
    port, password = free_port(), secrets.token_hex(16)
    (folder / "server.xml").write_text(SERVER.format(port=port, digest=hashlib.sha256(password.encode()).hexdigest()))
    (folder / "client.xml").write_text(CLIENT.format(port=port, password=password))
    client = [program("clickhouse-client"), f"--config-file={folder}/client.xml"]
    with open(folder / "server.log", "wb") as log:
        server = subprocess.Popen([program("clickhouse-server"), f"--config-file={folder}/server.xml"], cwd=folder,
                                  stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while subprocess.run([*client, "--query=SELECT 1"], capture_output=True).returncode:
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("fleet-demo: ClickHouse did not start:\n" + (folder / "server.log").read_text())
            time.sleep(0.2)
        print(f"ClickHouse is process {server.pid}, on 127.0.0.1:{port}")
        yield client
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()
        print("ClickHouse has stopped")


def record(build: Path, folder: Path) -> list[Path]:
    for rank, example in enumerate(["levels", "levels", "faults"]):
        output(build / "memrec", "-d", "-o", folder / f"{example}-%h-%r.data", build / "examples" / example,
               env={**os.environ, "OMPI_COMM_WORLD_RANK": str(rank)})
    return sorted(folder.glob("*.data"))


def load(client: list[str], memrep: Path, trace: Path) -> None:
    with subprocess.Popen([memrep, "export", "-i", trace, "--to=csv", "-o", "-"], stdout=subprocess.PIPE) as export:
        output(*client, "--format_csv_allow_single_quotes=0", "--query=INSERT INTO samples_csv FORMAT CSVWithNames",
               stdin=export.stdout)
    if export.returncode:
        sys.exit(f"fleet-demo: memrep could not export {trace}")


def sums(table: str, keys: str) -> Counter[Cell]:
    """{(the keys' values, column): its sum} of a CSV. ClickHouse spells NULL as \\N."""
    found: Counter[Cell] = Counter()
    for row in csv.DictReader(io.StringIO(table)):
        group = tuple("" if row[key] == "\\N" else row[key] for key in ["event", *keys.split(",")])
        found[group, "samples"] += int(row["samples"])
        found[group, "weight"] += int(row["weight"] or 0)
    return found


def compare(client: list[str], memrep: Path, traces: list[Path], keys: str) -> None:
    ours = sums(output(memrep, "-i", *traces, "--sort", keys, "--format=csv"), keys)
    theirs = sums(output(*client, f"--query=SELECT event, {keys}, count() AS samples, sum(ifNull(weight, 0)) AS weight "
                                  f"FROM samples GROUP BY event, {keys} FORMAT CSVWithNames"), keys)
    if not ours:
        sys.exit("fleet-demo: the traces have no samples")
    for cell in sorted(ours.keys() | theirs.keys()):
        if ours[cell] != theirs[cell]:
            sys.exit(f"fleet-demo: {cell} is {ours[cell]} in memrep and {theirs[cell]} in ClickHouse")
    print(f"GROUP BY event,{keys}: all {len(ours) // 2} rows have memrep's samples and weight")


def main(build_folder: str, *names: str) -> None:
    build = Path(build_folder).resolve()
    cast(io.TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:  # leave by way of the clean-ups
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="memrec-fleet-") as folder:
        traces = list(map(Path, names)) or record(build, Path(folder))
        with clickhouse(Path(folder)) as client:
            output(*client, "--multiquery", input=Path(__file__).with_name("schema.sql").read_text())
            for trace in traces:
                load(client, build / "memrep", trace)
            print(output(*client, "--query=SELECT source, event, mem, uniqExact(file) AS files, count() AS samples, "
                                  "sum(weight) AS latency FROM samples GROUP BY source, event, mem "
                                  "ORDER BY source, event, samples DESC FORMAT PrettyCompactNoEscapes"))
            for keys in GROUPINGS:
                compare(client, build / "memrep", traces, keys)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(f"fleet-demo: {error}")
