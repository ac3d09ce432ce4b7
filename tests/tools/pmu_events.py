"""Reads Linux's pmu-events JSON without memrec's code, and makes up a machine that has all of a model's PMUs.

The PMUs' formats are invented: each term has bits of its own, so that an encoding shows which terms were set.
"""

import json
import re
from pathlib import Path

import fakesys

CORES = {"cpu_core": "0-3", "cpu_atom": "4-5", "cpu_lowpower": "6-7"}
RENAMED = {"CBO": "uncore_cbox", "SBO": "uncore_sbox", "QPI LL": "uncore_qpi", "UPI LL": "uncore_upi",
           "iMPH-U": "uncore_arb", "L3PMC": "amd_l3", "DFPMC": "amd_df", "UMCPMC": "amd_umc", "CPU-M-CF": "cpum_cf",
           "PAI-CRYPTO": "pai_crypto", "PAI-EXT": "pai_ext", "core": "cpu", "": "cpu"}
KEYS = {"UMask": "umask", "CounterMask": "cmask", "EdgeDetect": "edge", "Invert": "inv", "AnyThread": "any",
        "PortMask": "ch_mask", "FCMask": "fc_mask", "NodeType": "type", "RdWrMask": "rdwrmask",
        "EnAllCores": "enallcores", "EnAllSlices": "enallslices", "SliceId": "sliceid", "ThreadMask": "threadmask"}
REGISTERS = {0x3f6: "ldlat", 0x3f7: "frontend", **dict.fromkeys([0x1a6, 0x1a7, *range(0x3e0, 0x3e4)], "offcore_rsp")}
FIXED = {"inst_retired.any": {"event": 0xc0}, "inst_retired.any_p": {"event": 0xc0},
         "cpu_clk_unhalted.thread": {"event": 0x3c}, "cpu_clk_unhalted.core": {"event": 0x3c},
         "cpu_clk_unhalted.thread_any": {"event": 0x3c, "any": 1}, "cpu_clk_unhalted.ref": {"umask": 3}}
# term: (word, lowest bit, width). Two overlap only if no event needs both.
FIELDS = {"config": (0, 0, 64), "event": (0, 0, 64), "eventid": (0, 0, 16), "umask": (0, 16, 40), "cmask": (0, 56, 8),
          "thresh": (0, 56, 8), "type": (0, 16, 16), "config1": (1, 0, 64), "offcore_rsp": (1, 0, 64),
          "ldlat": (1, 1, 16), "frontend": (1, 2, 32), "filter_opc": (1, 0, 12), "filter_tid": (1, 12, 10),
          "filter_nc": (1, 22, 1), "filter_state": (1, 23, 8), "occ_sel": (1, 31, 2), "axi_id": (1, 0, 16),
          "axi_mask": (1, 16, 16), "ch_mask": (1, 34, 12), "fc_mask": (1, 46, 3), "rdwrmask": (1, 49, 2),
          "enallcores": (1, 51, 1), "enallslices": (1, 52, 1), "sliceid": (1, 53, 3), "threadmask": (1, 56, 2),
          "edge": (1, 58, 1), "inv": (1, 59, 1), "any": (1, 60, 1), "counter": (1, 61, 3)}


def models(tree):
    """The directory of each CPU model that a mapfile.csv names."""
    for mapfile in sorted(tree.glob("*/mapfile.csv")):
        rows = [line.split(",") for line in mapfile.read_text().splitlines() if not line.startswith(("#", "Family"))]
        yield from sorted({mapfile.parent / row[-2] for row in rows if len(row) >= 4})


def _objects(folder):
    files = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    return [entry for entries in files if isinstance(entries, list) for entry in entries]


def entries(tree, folder, key):
    """The folder's entries that have `key`, each with what its ArchStdEvent supplies."""
    arch = tree / folder.relative_to(tree).parts[0]
    standard = {(entry.get("EventName") or entry.get("MetricName", "")).lower(): entry for entry in _objects(arch)}
    whole = [standard[entry["ArchStdEvent"].lower()] | entry if "ArchStdEvent" in entry else entry
             for entry in _objects(folder)]
    return [entry for entry in whole if key in entry]


def pmu_of(entry):
    """The name in sysfs of a PMU that counts the event."""
    unit = entry.get("Unit", "")
    if "," in unit or re.match("imx|arm|ali_", unit):
        return unit.replace(",", "1_") + "0"
    name = unit if unit in CORES else RENAMED.get(unit, "uncore_" + unit.lower())
    return re.sub(r"^(uncore_.*\D)$", r"\1_0", name)


def _number(text):
    first = text.split(",")[0].strip()
    return int(first, 16 if first.lower().startswith("0x") else 10)


def terms_of(entry):
    if entry["EventName"].lower() in FIXED:
        return FIXED[entry["EventName"].lower()]
    code, term = next(((key, term) for key, term in (("ConfigCode", "config"), ("EventidCode", "eventid"))
                       if key in entry), ("EventCode", "event"))
    terms = {term: _number(entry.get(code, "0")) | _number(entry.get("ExtSel", "0")) << 8}
    terms |= {term: _number(entry[key]) for key, term in KEYS.items() if key in entry}
    terms |= {term: _number(value) for term, value in re.findall(r"(\w+)=(\w+)", entry.get("Filter", ""))}
    if _number(entry.get("MSRIndex", "0")):
        terms[REGISTERS[_number(entry["MSRIndex"])]] = _number(entry.get("MSRValue", "0"))
    return terms


def words_of(entry):
    """(config, config1) on the made-up machine."""
    words = [0, 0]
    for term, value in terms_of(entry).items():
        word, low, _ = FIELDS[term]
        words[word] |= value << low
    return tuple(words)


def write_machine(root, pmus, identifier=None):
    """Make the sysfs tree of a machine with these PMUs, given as {name: its aliases}, and return `root`."""
    formats = {term: f"{('config', 'config1')[word]}:{low}-{low + width - 1}"
               for term, (word, low, width) in FIELDS.items() if not term.startswith("config")}
    fakesys.write(root, "vm")
    for number, (name, aliases) in enumerate(sorted(pmus.items()), 10):
        files = {"cpus": CORES[name]} if name in CORES else {} if name in ("cpu", "msr") else {"cpumask": "0"}
        if identifier:
            files["identifier"] = identifier
        for path, text in fakesys.pmu(number, formats, aliases, **files).items():
            file = Path(root, "bus/event_source/devices", name, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
    return root
