"""Build perf.data files from single records, for what perfdata.Writer does not write: counters that samples read,
the counts of `perf stat record`, and simpleperf's additions. All of it is SYNTHETIC, and little-endian.
"""

import struct

from perfdata import IDENTIFIER, IP, PERIOD, TID, TIME, WEIGHT

READ = 1 << 4
FIELDS = IDENTIFIER | IP | TID | TIME | PERIOD | WEIGHT
TIMES, ID, GROUP, LOST = 3, 4, 8, 16  # of read_format
INHERIT, BACKWARD = 1 << 1, 1 << 27  # of the flags
HARDWARE, SOFTWARE = 0, 1
NONE = 2**32 - 1


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def event(ids, config, kind=SOFTWARE, period=0, fields=FIELDS, read_format=0, flags=0):
    return struct.pack("<IIQQQQQ", kind, 128, config, period, fields, read_format, flags).ljust(128, b"\0"), ids


def sample(identity, tid=7, ip=0x1000, read=()):
    return record(9, words(identity, ip, tid << 32 | 7, 1, 1000, *read, 5), misc=2)


def name(identity, text):
    return record(78, words(2, identity) + text.encode().ljust(32, b"\0"))


def whole_cpus():
    return record(73, words(1, 2**64 - 1, 0, 0))


def stat_config(interval_ms=0, by_cpu=False):
    return record(75, words(3, 0, not by_cpu, 1, interval_ms, 2, 1))


def stat(identity, value, enabled, running, cpu=NONE, thread=0):
    return record(76, words(identity, thread << 32 | cpu, value, enabled, running))


def stat_round(time):
    return record(77, words(0, time))


def split(kind, body):
    """A record of simpleperf's that is too large for perf, in the pieces that it writes for that."""
    whole, room = large(kind, body), 0xFFFF - 8
    return b"".join(record(32772, whole[at:at + room]) for at in range(0, len(whole), room)) + record(32773)


def large(kind, body):
    return struct.pack("<IHH", kind, *divmod(8 + len(body), 1 << 16)) + body


def pipe_form(events, records):
    return b"PERFILE2" + words(16) + b"".join(record(64, attr + words(*ids)) for attr, ids in events) + records


def file_form(events, records, features=None):
    features = dict(sorted((features or {}).items()))
    lists, attrs = b"", b""
    for attr, ids in events:
        attrs += attr + words(104 + len(lists), 8 * len(ids))
        lists += words(*ids)
    start = 104 + len(lists) + len(attrs)
    index, at = b"", start + len(records) + 16 * len(features)
    for body in features.values():
        index += words(at, len(body))
        at += len(body)
    head = words(104, 144, 104 + len(lists), len(attrs), start, len(records), 0, 0)
    bits = sum(1 << bit for bit in features).to_bytes(32, "little")
    return b"PERFILE2" + head + bits + lists + attrs + records + index + b"".join(features.values())
