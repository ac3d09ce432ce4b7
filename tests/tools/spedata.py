"""Write perf.data files that hold Arm SPE packets. They are SYNTHETIC, like all of perfdata's."""

import struct

import perfdata

NEOVERSE_N1, AMPERE_ONE = 0x410FD0C0, 0xC00FAC30
PMU_TYPE, TIMESTAMPS, PHYSICAL = 8, 1, 2
RETIRED, L1, L1_REFILL, TLB, TLB_WALK, LLC, LLC_MISS, REMOTE = 2, 4, 8, 16, 32, 256, 512, 1024
L2, L2_MISS, MODIFIED, RECENTLY_FETCHED, SNOOPED = (1 << bit for bit in range(19, 24))
LOAD, STORE, ATOMIC, OTHER, BRANCH = b"\x49\x00", b"\x49\x01", b"\x49\x06", b"\x48\x00", b"\x4a\x01"
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
TICK, TIME_ZERO = 40, 1000  # nanoseconds


def time_of(ticks):
    return TIME_ZERO + TICK * ticks


def operation(ticks=None, *, kind=LOAD, pc=0x401000, level=0, addr=0x500000, phys=None, latency=10,
              events=RETIRED, source=None, context=None):
    """The packets of one sampled operation. Those whose value is None are left out."""
    packets = [(0xB0, "Q", pc & (1 << 56) - 1 | level << 61 | 1 << 63), (0x64, "I", context), (0x99, "H", 3),
               (0x98, "H", latency), (0x62, "I", events) if events >> 16 else (0x52, "H", events),
               (kind[0], "B", kind[1]), (0xB2, "Q", addr),
               (0xB3, "Q", phys and phys | 1 << 63), (0x43, "B", source), (0x71, "Q", ticks)]
    body = b"".join(struct.pack("<B" + size, header, value) for header, size, value in packets if value is not None)
    return body + (b"\x01" if ticks is None else b"")


class Writer(perfdata.Writer):
    """A recording of one SPE event. `cores` gives each CPU's MIDR, in the layout of perf 6.13."""

    def __init__(self, path, *, midr=NEOVERSE_N1, config=TIMESTAMPS, kind=4, cores=None, short_counter=None,
                 known_events=None, **options):
        sample_type = perfdata.IDENTIFIER | perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.CPU
        super().__init__(path, [("arm_spe_0//", config)], sample_type=sample_type, arch="aarch64",
                         cpuid=f"0x{midr:016x}", **options)
        self.positions = {}
        cycles, mask = short_counter or (0, 0)
        self.record(79, 0, self.pack("5QBB6x", 21, TICK << 21, TIME_ZERO, cycles, mask, 1, bool(mask)))
        words = [2, 4, PMU_TYPE, len(cores)] if cores else [PMU_TYPE, 1]
        for cpu, core in enumerate(cores or ()):
            values = [core, PMU_TYPE, 256] + ([] if known_events is None else [known_events])
            words += [0x1010101010101010, cpu, len(values), *values]
        self.record(70, 0, self.pack(f"II{len(words)}Q", kind, 0, *words))

    def packets(self, data, cpu=0, tid=-1, gap=0):
        """One piece of a CPU's buffer, or with cpu=-1 of a thread's."""
        stream = tid if cpu < 0 else cpu
        position, padded = self.positions.get(stream, 0) + gap, data + bytes(-len(data) % 8)
        self.record(71, 0, self.pack("QQQIiiI", len(padded), position, 0, stream, tid, cpu, 0))
        self.file.write(padded)
        self.positions[stream] = position + len(data)

    def on_cpu(self, ticks, cpu, thread, kind, misc=0, body=b""):
        self.record(kind, misc, body + self.pack("IIQIIQ", *thread, time_of(ticks), cpu, 0, 1))

    def switch(self, ticks, cpu, thread, out=False, other=None):
        """Threads are (pid, tid). With `other`, this is the CPU-wide form."""
        self.on_cpu(ticks, cpu, thread, 15 if other else 14, out << 13, self.pack("II", *other) if other else b"")

    def started(self, ticks, cpu, thread):
        self.on_cpu(ticks, cpu, thread, 12, body=self.pack("II", *thread))

    def flags(self, flags):
        self.on_cpu(0, 0, (0, 0), 11, body=self.pack("QQQ", 0, 0, flags))

    def _attr(self, config):
        attr = super()._attr(config)
        return self.pack("I", PMU_TYPE) + attr[4:16] + self.pack("Q", 1024) + attr[24:]


def as_pipe(data):
    """A little-endian file of one event, in the form that `perf record -o -` writes."""
    attr_at, _, data_at, size = struct.unpack_from("<4Q", data, 24)
    bits, = struct.unpack_from("<Q", data, 72)
    records = [(64, data[attr_at:attr_at + 128] + struct.pack("<Q", 1))]
    for i, feature in enumerate(bit for bit in range(64) if bits >> bit & 1):
        at, length = struct.unpack_from("<QQ", data, data_at + size + 16 * i)
        records.append((80, struct.pack("<Q", feature) + data[at:at + length]))
    head = b"".join(struct.pack("<IHH", kind, 0, 8 + len(body)) + body for kind, body in records)
    return data[:8] + struct.pack("<Q", 16) + head + data[data_at:data_at + size]
