"""Real programs with work for them to do. Each function prepares the current folder and returns the command."""

import random
import sys

from measure import run

SQL = """
create table t(id integer primary key, key integer, text text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {count})
insert into t select i, i * 2654435761 % 1000003, printf('row %d', i * 40503 % 65521) from n;
create index by_key on t(key);
select count(*), sum(length(b.text)) from t a join t b on b.key = a.id;
select count(*) from (select text from t group by text);
"""

PYTHON = """
counts = dict()
for i in range({count}):
    word = str(i * 2654435761 % 100003)
    counts[word] = counts.get(word, 0) + i
print(len(sorted(counts, key=counts.get)))
"""


def zstd(scale):
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 10))) for _ in range(50000)]
    with open("words.txt", "w", encoding="ascii") as text:
        for _ in range(int(3200 * scale)):
            print(*chance.choices(words, k=1000), file=text)
    # cachegrind has one L1 for all threads, so only a single thread compares.
    one_thread = ["--single-thread"] + ["--no-asyncio"] * ("asyncio" in run("zstd", "-H").stdout)
    return ["zstd", "-3", "-qf", *one_thread, "words.txt", "-o", "/dev/null"]


def sqlite3(scale):
    return ["sqlite3", ":memory:", SQL.format(count=int(100000 * scale))]


def python3(scale):
    return [sys.executable, "-c", PYTHON.format(count=int(400000 * scale))]


def redis(scale):
    """A server's start, and the load of its data, at whose end it is told to leave."""
    with open("appendonly.aof", "w", encoding="ascii", newline="") as log:
        for i in range(int(250000 * scale)):
            log.write(f"*3\r\n$3\r\nSET\r\n$12\r\nkey:{i * 2654435761 % 10**8:08}\r\n$32\r\n{i:032}\r\n")
    return ["sh", "-c", "redis-server --port 0 --unixsocket redis.sock --save '' --appendonly yes --pidfile redis.pid"
            " | { sed -n '/[Rr]eady to accept/q'; kill $(cat redis.pid); cat; }"]


WORKLOADS = {make.__name__: make for make in (zstd, sqlite3, python3)}
