"""Read and write memrec's traces, from docs/format.md alone and with none of the product's code."""

import io
import itertools
import re
import struct
import subprocess
import tempfile
from pathlib import Path

MAGIC, SIGNATURE, MASK = 0x184D2A5D, b"memrec", (1 << 64) - 1
STRINGS, PLAIN, DELTA, DICTIONARY, REGIONS = range(5)
SAMPLES, END, FRAMES = 0, 1, 63


def _documented():
    text = (Path(__file__).resolve().parents[2] / "docs/format.md").read_text()
    section = text[text.index("## Kinds and columns"):text.index("## Encodings")]
    for kind, name, columns in re.findall(r"^\| (\d+) \| (.*?) \| (.*) \|$", section, re.M):
        listed = re.split("[:;]", re.sub(r" \(.*?\)", "", columns))[0]
        yield name, (int(kind), listed.split(", "))


KINDS = dict(_documented())  # {name: (kind, its columns' names)}, where $ marks strings


def _fnv(data):
    value = 2166136261
    for byte in data:
        value = (value ^ byte) * 16777619 & 0xFFFFFFFF
    return value


def _decompress(frames):
    return subprocess.check_output(["zstd", "-qdc"], input=frames) if frames else b""


def _compress(parts):
    """A frame for each part, from one run of zstd."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(i)) for i in range(len(parts))]
        for path, part in zip(paths, parts):
            path.write_bytes(part)
        if paths:
            subprocess.check_call(["zstd", "-q", *paths])
        return [path.with_suffix(".zst").read_bytes() for path in paths]


class _Bytes(io.BytesIO):
    def u8(self):
        return self.read(1)[0]

    def varint(self):
        byte = self.u8()
        return byte if byte < 128 else byte & 127 | self.varint() << 7

    def run(self, count):
        base, shift, width = self.varint(), self.u8(), self.u8()
        planes = self.read(width * count)
        return [base + (int.from_bytes(planes[i::count], "little") << shift) & MASK for i in range(count)]

    def steps(self, count):
        scale = self.u8()
        return [(z >> 1 ^ -(z & 1)) << scale for z in self.run(count)]

    def values(self, encoding, count):
        if encoding == STRINGS:
            return self.read().split(b"\0")[:count]
        if encoding == PLAIN:
            return self.run(count)
        if encoding == DELTA:
            start = self.varint()
            return [start + total & MASK for total in itertools.accumulate(self.steps(count))]
        table, indices, values = self.values(DELTA, self.varint()), self.run(count), []
        for index, step in zip(indices, self.steps(count) if encoding == REGIONS else [0] * count):
            table[index] = table[index] + step & MASK
            values.append(table[index])
        return values


def split(data):
    """Each chunk's (kind, bytes). No column is decoded, so it is quick."""
    return [(chunk["kind"], chunk["bytes"]) for chunk in chunks(data, decode=False)]


def chunks(data, decode=True):
    """Each chunk's header as a dict, with "columns": {ID: values}, "encodings" and all its "bytes"."""
    file = io.BytesIO(data)
    while (start := file.tell()) < len(data):
        magic, length = struct.unpack("<II", file.read(8))
        body, checksum = file.read(length - 4), int.from_bytes(file.read(4), "little")
        header = _Bytes(body)
        assert (magic, header.read(6), header.varint(), checksum) == (MAGIC, SIGNATURE, 1, _fnv(body))
        chunk = {"kind": header.varint(), "feature": header.read(header.varint()), "columns": {}}
        chunk.update({name: header.varint() for name in ("before", "event", "rows", "first time", "time span")})
        listed = [[header.varint() for _ in range(5)] for _ in range(header.varint())]
        frames = file.read(sum(column[4] for column in listed))
        raw = io.BytesIO(_decompress(frames) if decode else b"")
        for tag, encoding, count, size, _ in listed if decode else []:
            column = _Bytes(raw.read(size))
            chunk["columns"][tag >> 1] = column.values(encoding, count)
            assert column.tell() == size
        yield {**chunk, "encodings": {column[1] for column in listed}, "bytes": data[start:file.tell()]}


def _varints(*values):
    return b"".join(bytes([n]) if n < 128 else bytes([n & 127 | 128]) + _varints(n >> 7) for n in values)


def _pack(values):
    if values and isinstance(values[0], bytes):
        return STRINGS, b"".join(text + b"\0" for text in values)
    words = struct.pack(f"<{len(values)}Q", *values)
    return PLAIN, bytes([0, 0, 8]) + b"".join(words[plane::8] for plane in range(8))


def encode(chunk, *, version=1, required=(), encodings=None, more=b""):
    """The bytes of such a chunk. `encodings` {ID: number} only changes what the header claims."""
    packed = {column: _pack(values) for column, values in chunk["columns"].items()}
    frames, listed = _compress([raw for _, raw in packed.values()]), b""
    for (column, (encoding, raw)), frame in zip(packed.items(), frames):
        listed += _varints(column * 2 + (column in required), (encodings or {}).get(column, encoding),
                           len(chunk["columns"][column]), len(raw), len(frame))
    body = SIGNATURE + _varints(version, chunk["kind"], len(chunk["feature"])) + chunk["feature"]
    body += _varints(*(chunk[name] for name in ("before", "event", "rows", "first time", "time span")),
                     len(chunk["columns"])) + listed + more
    return struct.pack("<II", MAGIC, len(body) + 4) + body + struct.pack("<I", _fnv(body)) + b"".join(frames)


def _columns(table, rows):
    """{ID: values} of those columns that some row names. The other rows get 0 or an empty string."""
    columns = {}
    for column, name in enumerate(KINDS[table][1]):
        field, blank = (name[1:], "") if name.startswith("$") else (name, 0)
        if any(field in row for row in rows):
            values = [row.get(field, blank) for row in rows]
            columns[column] = [v.encode() if isinstance(v, str) else v & MASK for v in values]
    return columns


def trace(tables, samples):
    """A whole trace. `tables` is {name: rows} and `samples` has each event's rows. A row is {column: value}."""
    samples = [_columns("samples", rows) for rows in samples]
    events = [{**event, "columns": sum(1 << column for column in columns)}
              for event, columns in zip(tables["events"], samples)]
    parts = [(name, 0, _columns(name, rows)) for name, rows in {**tables, "events": events}.items()]
    parts += [("samples", event, columns) for event, columns in enumerate(samples) if columns] + [("end", 0, {})]
    data, before = b"", 0
    for name, event, columns in parts:
        rows = max(map(len, columns.values()), default=0)
        times = columns.get(KINDS[name][1].index("time"), [0]) if name == "samples" else [0]
        data += encode({"kind": KINDS[name][0], "feature": b"", "columns": columns, "before": before, "event": event,
                        "rows": rows, "first time": min(times), "time span": max(times) - min(times)})
        before += rows if name == "samples" else 0
    return data
