#!/usr/bin/env python3
"""Record the steady state of Redis and PostgreSQL under their own benchmarks, and print the reports.

Both need their debug information. It fails if the data that their developers would expect are not at the top."""

import contextlib
import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from measure import parse_options, program, run, scratch_folder

SOURCES = ("sim", "timer")
WARM_UP, WINDOW = 15, 15  # seconds of pgbench
TOP = 12  # of the structs


class Recorder:
    """memrec around a server, which records only when it is told to."""

    def __init__(self, options, trace, flags, server, **popen):
        control, self.control = os.pipe()
        self.answers, answers = os.pipe()
        argv = [options.build / "memrec", "-o", trace, "-D", -1, f"--control=fd:{control},{answers}", *flags, *server]
        with open(f"{trace}.log", "w", encoding="utf-8") as log:
            self.process = subprocess.Popen(list(map(str, argv)), pass_fds=(control, answers), stdout=log, stderr=log,
                                            **popen)
        os.close(control)
        os.close(answers)
        self.log = Path(log.name)

    def check(self, holds):
        if not holds:
            sys.exit(f"memrec failed:\n{self.log.read_text()}")

    def await_server(self, *probe):
        while subprocess.run(list(map(str, probe)), capture_output=True, check=False).returncode:
            self.check(self.process.poll() is None)
            time.sleep(0.2)

    def tell(self, command):
        os.write(self.control, f"{command}\n".encode())
        self.check(os.read(self.answers, 16).startswith(b"ack"))

    def record(self, *load):
        self.tell("enable")
        run(*load)
        self.tell("disable")

    def close(self):
        self.process.send_signal(signal.SIGINT)
        self.check(self.process.wait() == 0)
        os.close(self.control)
        os.close(self.answers)


def report(options, trace, *argv):
    print(f"\n$ memrep {' '.join(argv)} -i {trace}\n{run(options.build / 'memrep', *argv, '-i', trace).stdout}")


def rows(options, trace, *argv):
    return list(csv.DictReader(io.StringIO(run(options.build / "memrep", *argv, "-i", trace, "--format=csv").stdout)))


def expect_structs(options, trace, *names):
    seconds = {}
    for row in rows(options, trace, "--sort=type", "--fields=seconds"):
        if row["type"].startswith("struct ") and not row["type"].endswith("*"):
            seconds[row["type"]] = seconds.get(row["type"], 0) + float(row["seconds"] or 0)
    top = sorted(seconds, key=seconds.get, reverse=True)[:TOP]
    print(f"The structs with most time in {trace}: {', '.join(top)}")
    for name in names:
        if f"struct {name}" not in top:
            sys.exit(f"{name} is not among them. Is the debug information installed?")


def redis(options):
    for source in SOURCES:
        trace, socket = f"redis-{source}.data", f"redis-{source}.socket"
        server = [options.redis, "--port", 0, "--unixsocket", socket, "--save", ""]
        benchmark = ["redis-benchmark", "-s", socket, "-q", "-r", 1_000_000, "-P", 64]
        with contextlib.closing(Recorder(options, trace, ["--source", source], server)) as recorder:
            recorder.await_server("redis-cli", "-s", socket, "ping")
            run(*benchmark, "-t", "set", "-n", 2_000_000)
            recorder.record(*benchmark, "-t", "get", "-n", 500_000 if source == "sim" else 5_000_000)
        report(options, trace)
        report(options, trace, "advise")
        expect_structs(options, trace, "dictEntry", "redisObject")


def postgres(options):
    # The server refuses to run as root.
    user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
    if user:
        shutil.chown(".", "postgres")
    subprocess.run([options.postgres.with_name("initdb"), "-A", "trust", "-U", "bench", "-D", "db"], check=True,
                   stdout=subprocess.DEVNULL, **user)
    server = [options.postgres, "-D", "db", "-k", Path.cwd(), "-c", "listen_addresses=", "-c", "shared_buffers=512MB"]
    client = ["-h", Path.cwd(), "-U", "bench", "postgres"]
    select = ["pgbench", "-n", "-S", "-M", "prepared", "-c", 4, "-j", 2, *client]
    for source in reversed(SOURCES):
        trace = f"postgres-{source}.data"
        flags = [f"--source={source}", "-F10000" if source == "timer" else "--alloc-fn=ShmemInitStruct:2"]
        with contextlib.closing(Recorder(options, trace, flags, server, **user)) as recorder:
            recorder.await_server("pg_isready", *client[:-1])
            if source == "timer":
                run("pgbench", "-i", "-q", "-s", 10, *client)
            # A backend faults in each shared page that it uses, so the same ones must also serve the warm-up.
            with subprocess.Popen(list(map(str, [*select, "-T", WARM_UP + WINDOW + 2])), stdout=subprocess.DEVNULL):
                time.sleep(WARM_UP)
                recorder.record("sleep", WINDOW)
        report(options, trace)
        report(options, trace, "c2c")
        expect_structs(options, trace, "BufferDesc", "LWLock")
        lines = rows(options, trace, "c2c")
        if not any("LWLock" in line["fields"] and line["verdict"] == "true sharing" for line in lines):
            sys.exit("c2c found no contended LWLock")


def add_options(parser):
    parser.add_argument("--redis", type=program, default=Path("redis-server"))
    parser.add_argument("--postgres", type=lambda name: Path(program(name)),
                        default=max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=Path("postgres")))
    parser.add_argument("--keep-traces", type=lambda path: Path(path).resolve(), metavar="DIR")


def main():
    options = parse_options(__doc__, [redis, postgres], add_options)
    with scratch_folder():
        try:
            for section in options.sections:
                section(options)
        finally:
            for trace in Path().glob("*.data") if options.keep_traces else ():
                shutil.copy(trace, options.keep_traces)


if __name__ == "__main__":
    main()
