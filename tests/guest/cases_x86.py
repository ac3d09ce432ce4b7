"""What Intel's and AMD's CPUs put in a sample, and what it means.

The meanings are those of Linux 6.12's arch/x86/events/intel/ds.c and amd/ibs.c, in memrep's words.
"""

from dataclasses import dataclass, replace

from guest import Case

UNKNOWN, NO_LATENCY = "N/A", ""

# {PEBS data source: (level, snoop)}
SANDY_BRIDGE = {
    0x0: ("L3 miss", UNKNOWN), 0x1: ("L1 hit", "None"), 0x2: ("LFB/MAB hit", "None"), 0x3: ("L2 hit", "None"),
    0x4: ("L3 hit", "None"), 0x5: ("L3 hit", "Miss"), 0x6: ("L3 hit", "Hit"), 0x7: ("L3 hit", "HitM"),
    0x8: ("Remote cache (1 hop) hit", "Hit"), 0x9: ("Remote cache (1 hop) hit", "HitM"),
    0xa: ("Local RAM hit", "Hit"), 0xb: ("Remote RAM (1 hop) hit", "Hit"),
    0xc: ("Local RAM hit", "None or Miss"), 0xd: ("Remote RAM (1 hop) hit", "None or Miss"),
    0xe: ("I/O hit", "None"), 0xf: ("Uncached hit", "None")}
NEHALEM = {**SANDY_BRIDGE, 0x5: ("L3 hit", "Hit"), 0x6: ("L3 hit", "HitM")}
SKYLAKE = {**SANDY_BRIDGE, 0x8: ("L4 hit", "Hit"), 0x9: ("Remote cache hit", "Hit"), 0xb: ("Remote RAM hit", "None"),
           0xc: ("Remote cache hit", "Fwd"), 0xd: ("Remote cache hit", "HitM")}
SKYLAKE_SERVER = {**SKYLAKE, 0x8: ("PMEM hit", "Hit"), 0x9: ("Remote PMEM hit", "Hit")}
GRACEMONT = {**NEHALEM, 0x8: ("L3 hit", "Fwd")}
# The driver calls 0xc and 0xd remote RAM, but only a cache can forward a line or hold it modified.
CRESTMONT = {**SKYLAKE, 0x7: ("L3 hit", "Fwd"), 0x8: ("L3 hit", "HitM"), 0x9: SANDY_BRIDGE[0x9],
             0xa: ("Local RAM hit", "None")}
LION_COVE = {
    0x0: ("L3 miss", UNKNOWN), 0x1: ("L1 hit", "None"), 0x2: ("L1 hit", "None"), 0x3: ("LFB/MAB hit", "None"),
    0x4: (UNKNOWN, UNKNOWN), 0x5: ("L2 hit", "None"), 0x6: ("L2 MHB hit", "None"), 0x8: ("L3 hit", "None"),
    0xc: ("L3 hit", "Fwd"), 0xd: ("L3 hit", "HitM"), 0xf: ("L3 miss", "HitM"),
    0x10: ("Memory-side cache hit", "None"), 0x11: ("Local RAM hit", "None")}

L1_HIT = 0x1
TLB_MISS, LOCKED = {"tlb": "L2 miss"}, {"locked": "Yes"}
DATA_BLOCKED, ADDRESS_BLOCKED = {"blocked": "Data"}, {"blocked": "Addr"}

# [(data source, meaning)] for stores that tell only whether they hit L1
L1_STORES = [(1, {"mem": "L1 hit"}), (0, {"mem": "L1 miss"})]
PRECISE_STORES = [*L1_STORES, (1 | 1 << 4, TLB_MISS), (1 | 1 << 5, LOCKED)]


@dataclass(frozen=True)
class Core:
    """What one kind of Intel core writes in a PEBS record."""
    sources: dict
    flags: dict  # {bit of the data source: meaning}
    stores: list = None  # None where they have a load's sources and latencies
    instruction_latency: bool = True
    retire_latency: bool = False

    def timed(self, number, source, meaning, store=False):
        """Each case has latencies of its own, all above the default --ldlat."""
        access, instruction, retire = 40 + number, 300 + number, 7 + number
        expect = {"op": "STORE" if store else "LOAD", **meaning, "local_weight": access,
                  "ins_lat": instruction if self.instruction_latency else NO_LATENCY,
                  "retire_lat": retire if self.retire_latency else NO_LATENCY}
        return Case((source, access << 32 | instruction if self.instruction_latency else access, retire), expect, store)

    def cases(self, cpu=None):
        plain = {"tlb": "L1 or L2 hit", "locked": "No"} if self.flags else {"tlb": UNKNOWN, "locked": UNKNOWN}
        sources = [(source, {"mem": level, "snoop": snoop, "blocked": UNKNOWN, **plain})
                   for source, (level, snoop) in self.sources.items()]
        flagged = [(L1_HIT | 1 << bit, {"mem": "L1 hit", **plain, **meaning}) for bit, meaning in self.flags.items()]
        cases = [self.timed(number, *load) for number, load in enumerate(sources + flagged)]
        if self.stores is None:
            cases += [self.timed(len(cases) + number, *store, store=True) for number, store in enumerate(sources[1::5])]
        else:
            cases += [Case((source,), {"op": "STORE", "local_weight": NO_LATENCY, **meaning}, store=True)
                      for source, meaning in self.stores]
        return [replace(case, cpu=cpu) for case in cases]


EARLY_FLAGS = {4: TLB_MISS, 5: LOCKED}
COVE_FLAGS = {**EARLY_FLAGS, 6: DATA_BLOCKED, 7: ADDRESS_BLOCKED}
CORES = {
    "nehalem": Core(NEHALEM, {}, [], instruction_latency=False),
    "sandy-bridge": Core(SANDY_BRIDGE, EARLY_FLAGS, PRECISE_STORES, instruction_latency=False),
    "haswell": Core(SANDY_BRIDGE, EARLY_FLAGS, L1_STORES, instruction_latency=False),
    "skylake-server": Core(SKYLAKE_SERVER, EARLY_FLAGS, L1_STORES, instruction_latency=False),
    "golden-cove": Core(SKYLAKE, COVE_FLAGS),
    "golden-cove-server": Core(SKYLAKE_SERVER, COVE_FLAGS),
    "redwood-cove": Core(SKYLAKE, COVE_FLAGS, retire_latency=True),
    "redwood-cove-server": Core(SKYLAKE_SERVER, COVE_FLAGS, retire_latency=True),
    "lion-cove": Core(LION_COVE, {10: TLB_MISS, 11: LOCKED, 12: DATA_BLOCKED, 13: ADDRESS_BLOCKED},
                      retire_latency=True),
    "gracemont": Core(GRACEMONT, {4: LOCKED, 5: TLB_MISS, 6: DATA_BLOCKED}),
    "crestmont": Core(CRESTMONT, {5: LOCKED, 6: TLB_MISS, 7: DATA_BLOCKED}, retire_latency=True),
}

# IbsOpData3
LOAD, STORE, L1_TLB_MISS, L2_TLB_MISS, L1_MISS, UNCACHED, LOCK, IN_MAB, HAS_ADDRESS, L2_MISS = (
    1 << bit for bit in (0, 1, 2, 3, 7, 14, 15, 16, 17, 20))
# IbsOpData2
REMOTE, NOT_MODIFIED = 1 << 4, 1 << 5

# {IbsOpData2: (level, snoop)} for loads that miss L2
ZEN3 = {0: ("L2 miss", UNKNOWN), 2: ("L3 hit", UNKNOWN), 3: ("Local RAM hit", UNKNOWN),
        3 | REMOTE: ("Remote RAM (1 hop) hit", UNKNOWN), 4: ("Remote cache (1 hop) hit", UNKNOWN),
        7: ("I/O hit", UNKNOWN)}
ZEN4_CACHES = {1: "L3 hit", 2: "Remote cache (0 hops) hit", 5: "Remote cache (1 hop) hit"}
ZEN4 = {**{source: ZEN3[source] for source in (0, 3, 3 | REMOTE, 7)},
        **{source: (level, "HitM") for source, level in ZEN4_CACHES.items()},
        **{source | NOT_MODIFIED: (level, UNKNOWN) for source, level in ZEN4_CACHES.items()},
        6: ("PMEM hit", UNKNOWN), 0x40: ("CXL hit", UNKNOWN), 0x40 | REMOTE: ("Remote CXL (1 hop) hit", UNKNOWN)}
# An erratum of Zen 3 leaves open whether a load without a source hit L2.
ZEN3[0] = ("L1 miss", UNKNOWN)


def ibs_cases(sources):
    """Only a load that misses L1 has latencies."""
    untimed = [(LOAD, {"mem": "L1 hit", "tlb": "L1 hit"}), (LOAD | L1_TLB_MISS, {"tlb": "L2 hit"}),
               (LOAD | L1_TLB_MISS | L2_TLB_MISS, TLB_MISS), (LOAD | LOCK, LOCKED),
               (LOAD | UNCACHED, {"mem": "Uncached hit"}), (STORE, {"mem": "L1 hit"}),
               (STORE | L1_MISS, {"mem": "L2 hit"}), (STORE | L1_MISS | L2_MISS, {"mem": "L2 miss"})]
    misses = [(0, 0, "L2 hit", UNKNOWN), (L2_MISS | IN_MAB, 0, "LFB/MAB hit", UNKNOWN),
              *((L2_MISS, source, *meaning) for source, meaning in sources.items())]
    cases = [Case((bits | HAS_ADDRESS,),
                  {"op": "LOAD" if bits & LOAD else "STORE", "local_weight": NO_LATENCY, **meaning})
             for bits, meaning in untimed]
    for number, (bits, source, level, snoop) in enumerate(misses):
        access, instruction = 40 + number, 300 + number
        cases.append(Case((access << 32 | LOAD | L1_MISS | HAS_ADDRESS | bits, source, instruction << 16),
                          {"op": "LOAD", "mem": level, "snoop": snoop, "local_weight": access, "ins_lat": instruction}))
    return cases
