"""Writes the part of /sys that describes a machine's PMUs, for memrec's --sysfs.

Most trees are what Linux 6.12's drivers showed in `make guest-test`. The others are made up from its source.
"""

import re
from pathlib import Path

KEPT = Path(__file__).resolve().parents[1] / "data/guest"
# A guest has two CPUs, which stand for eight here.
CPU_LISTS = {"0": "0-3", "1": "4-7", "0-1": "0-7"}


def kept(model, **more):
    """{PMU: {path in its directory: text}} as a guest had them, with `more` files or PMUs."""
    pmus = {}
    for name, path, text in re.findall(r"^bus/event_source/devices/(.*?)/(.*?):(.*)",
                                       (KEPT / f"{model}.sysfs").read_text(), re.M):
        pmus.setdefault(name, {})[path] = CPU_LISTS[text] if path in ("cpus", "cpumask") else text.replace("\\0", "\0")
    return {name: {**pmus.get(name, {}), **more.get(name, {})} for name in {**pmus, **more}}


def pmu(number, formats, events=None, **files):
    """{path in the PMU's directory: text}. A keyword such as caps_max_precise names caps/max_precise."""
    return {"type": number, **{f"format/{name}": text for name, text in formats.items()},
            **{f"events/{name}": text for name, text in (events or {}).items()},
            **{name.replace("caps_", "caps/"): text for name, text in files.items()}}


def power(bits, **codes):
    return {"cpu": pmu(4, {"event": f"config:0-{bits - 1}"},
                       {name.replace("_loads", "-loads").replace("_stores", "-stores"): f"event={code:#x}"
                        for name, code in codes.items()})}


def ddr(number, identifier):
    codes = {"cycles": 0x00, "read-cycles": 0x2a, "write-cycles": 0x2b, "read": 0x35, "write": 0x38}
    return pmu(number, {"event": "config:0-7", "axi_id": "config1:0-15", "axi_mask": "config1:16-31"},
               {name: f"event={code:#04x}" for name, code in codes.items()}, cpumask="0", identifier=identifier)


MACHINES = {
    "nehalem": kept("nehalem"),
    "ivybridge": kept("ivy-bridge"),
    "skylake": kept("skylake", uncore_imc_0=pmu(14, {"event": "config:0-7", "umask": "config:8-15"}, {
        "cas_count_read": "event=0x04,umask=0x03", "cas_count_read.unit": "MiB"}, cpumask="0")),
    "guest": kept("no-pebs"),
    "sapphirerapids": kept("sapphire-rapids"),
    "alderlake": kept("alder-lake"),
    "meteorlake": kept("meteor-lake"),
    "zen3": kept("zen3"),
    # These terms came after Linux 6.12.
    "zen5": kept("zen5", ibs_op={"format/ldlat": "config1:0-11", "format/swfilt": "config2:0"}),
    "neoverse-n1": kept("neoverse-n1"),
    "imx8mm": {"armv8_cortex_a53": pmu(8, {"event": "config:0-15"}, {"cpu_cycles": "event=0x0011"}, cpus="0-3"),
               "imx8_ddr0": ddr(9, "i.MX8MM")},
    "power7": kept("power7"),
    "power8": power(50, mem_access=0x10401e0),
    "power9": kept("power9"),
    "power10": kept("power10"),
    "vm": {},
}


def write(root, machine, online="0-7"):
    """Make the tree of one of MACHINES under `root`, and return `root`. `online` may be None."""
    files = {f"bus/event_source/devices/{name}/{path}": text
             for name, entries in {"software": {"type": 1}, **MACHINES[machine]}.items()
             for path, text in entries.items()}
    if online:
        files["devices/system/cpu/online"] = online
    for path, text in files.items():
        Path(root, path).parent.mkdir(parents=True, exist_ok=True)
        Path(root, path).write_text(f"{text}\n")
    return root
