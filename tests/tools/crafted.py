"""Pieces of traces that no recorder writes: a few bytes that stand for a great many."""

import struct

SAMPLES, END, EVENTS = 0, 1, 4
STRINGS, PLAIN, DELTA = range(3)
ROWS, BLOCK = 1 << 16, 1 << 17


def frame(start=b"", fill=0, size=0, window_log=17):
    """A zstd frame of `start`, and then of one byte `size` times."""
    blocks = [(0, len(start), start)] + [(1, min(BLOCK, size - at), bytes([fill])) for at in range(0, size, BLOCK)]
    return struct.pack("<IBB", 0xFD2FB528, 0, window_log - 10 << 3) + b"".join(
        (length << 3 | kind << 1 | (i == len(blocks) - 1)).to_bytes(3, "little") + body
        for i, (kind, length, body) in enumerate(blocks))


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def chunk(kind, rows, *columns, event=0, before=0):
    """Each column is (ID, encoding, raw size, frame)."""
    body = b"memrec" + varints(1, kind, 0, before, event, rows, 0, 0, len(columns)) + b"".join(
        varints(number * 2, encoding, rows, size, len(stored)) for number, encoding, size, stored in columns)
    checksum = 2166136261
    for byte in body:
        checksum = (checksum ^ byte) * 16777619 % 2**32
    return (struct.pack("<II", 0x184D2A5D, len(body) + 4) + body + struct.pack("<I", checksum)
            + b"".join(column[3] for column in columns))


def constant(number, value):
    raw = varints(value, 0, 0)
    return number, PLAIN, len(raw), frame(raw)


def counting_up(number, start=0, step=1):
    raw = varints(start, 0, 2 * step, 0, 0)
    return number, DELTA, len(raw), frame(raw)


def ever_new_addresses(size):
    """A sound trace of about so many bytes, in which each of a chunk's 65,536 loads is of a new cache line."""
    fixed = {0: 0x400000, 1: 7, 2: 7, 5: 1, 10: 0x1042, 11: 200}
    columns = [constant(*column) for column in fixed.items()]
    data = chunk(EVENTS, 1, (0, STRINGS, 6, frame(b"loads\0")), constant(3, 1),
                 constant(4, sum(1 << number for number in [*fixed, 7])))
    samples = 0
    while len(data) < size:
        data += chunk(SAMPLES, ROWS, *columns, counting_up(7, (1 << 32) + 64 * samples, 64), before=samples)
        samples += ROWS
    return data + chunk(END, 0, before=samples)
