"""Seeds for tests/fuzz/programs.c: small programs, each with SYNTHETIC traces that reach all of its code."""

import re
import shutil
import struct
import subprocess

import native
from perfdata import CALLCHAIN, COMMON, REGS_USER, STACK_USER, Writer, segments

HEAP, STACK, PATH = 0x7F0000000000, 0x7FFF0000, "/program"
# The tools' prefix, the architecture, perf's mask of registers, and the bits of the frame, stack, link and pc there.
MACHINES = [("x86_64-linux-gnu-", "x86_64", 0xFF0FFF, (6, 7, 0, 8)),
            ("aarch64-linux-gnu-", "aarch64", 2**33 - 1, (29, 31, 30, 32))]
SOURCE = """
struct node { struct node *next; long key; char rest[100]; };
struct table { int size; struct node **buckets; double *cells; } table;
char *volatile top;
__attribute__((noipa)) void *malloc(unsigned long size) { return top += size; }
__attribute__((noipa)) void *take(int size) { return malloc(size); }
__attribute__((noipa)) void grow(double **out, int size) { *out = malloc(8 * size); }
__attribute__((noipa)) void add(struct table *to, long key)
{
    struct node *node = take(sizeof(*node)), **bucket = &to->buckets[key % to->size];
    node->key = key, node->next = *bucket, *bucket = node;
}
__attribute__((noipa)) long walk(struct table *in, int step)
{
    volatile char spare[step];
    _Alignas(64) volatile long sum = spare[0];
    for (int i = 0; i < in->size; i++)
        for (struct node *node = in->buckets[i]; node; node = node->next)
            sum += node->key + in->cells[i * step]++;
    return sum;
}
void _start(void)
{
    table.buckets = take(512), table.size = 64, grow(&table.cells, 999);
    for (long i = 0;; i++)
        add(&table, walk(&table, i));
}
"""


def after(fixed, rest):
    return struct.pack("<I", len(fixed)) + fixed + rest


def output(*argv):
    return subprocess.check_output(argv, text=True)


def read_code(prefix, program):
    """Each instruction's address, and each call's (function, callee, return address)."""
    addresses, calls, function, callee = [], [], None, None
    for line in output(prefix + "objdump", "-d", "--no-show-raw-insn", program).splitlines():
        if found := re.match(r"[0-9a-f]+ <(.*)>:", line):
            function = found[1]
        elif found := re.match(r" +([0-9a-f]+):\s+(?:(?:call|bl)\s.*<(\w+)>)?", line):
            addresses.append(int(found[1], 16))
            calls += [(function, callee, addresses[-1])] * bool(callee)
            callee = found[2]
    return addresses, calls


def stacks_to(callee, calls):
    return [[address, *rest] for function, called, address in calls if called == callee
            for rest in stacks_to(function, calls) or [[]]]


def heap_trace(arch, loads, addresses, calls):
    stacks = stacks_to("malloc", calls) + stacks_to("take", calls)
    return native.trace({
        "machine": [{"arch": arch, "line_size": 64, "page_size": 4096}],
        "events": [{"name": "sim-loads", "provenance": 3, "period": 1000}],
        "mappings": [{"pid": 7, "start": vaddr, "size": size, "offset": offset, "flags": 7, "path": PATH}
                     for offset, vaddr, _, size, _ in loads] + [
            {"pid": 7, "start": HEAP, "size": 1 << 32, "flags": 3, "path": "//anon"}],
        "allocations": [{"time": 1, "end_time": -1, "pid": 7, "start": HEAP + (i << 26), "size": 1 << 26,
                         "stack": i + 1} for i in range(len(stacks))],
        "stack frames": [{"stack": i + 1, "depth": depth, "ip": ip}
                         for i, stack in enumerate(stacks) for depth, ip in enumerate(stack)],
    }, [[{"ip": ip, "pid": 7, "tid": 7, "time": 9 + i, "mode": 2, "period": 1000, "data_src": 0x1042, "weight1": 200,
          "addr": HEAP + (ip % len(stacks) << 26) + 448 * i, "access_size": 8, "stride": 448 * i * i,
          "duration": 9000, "stall": 8000} for i, ip in enumerate(addresses + addresses[-60:-20] * 12)]])


def stack_trace(path, machine, loads, addresses, calls):
    _, arch, mask, (frame, stack, link, pc) = machine
    returns = [address for _, _, address in calls]
    with Writer(path, [("cycles", 0)], sample_type=COMMON | CALLCHAIN | REGS_USER | STACK_USER, arch=arch,
                regs_user=mask, pmu=(0, None), cpus=2) as out:
        for offset, vaddr, _, size, _ in loads:
            out.mmap(1, 7, vaddr, size, offset, PATH, 7)
        for i, ip in enumerate(addresses[::len(addresses) // 12]):
            words = [returns[(i + k) % len(returns)] if k % 2 else STACK + 8 * k + 16 for k in range(16)]
            out.sample(9 + i, 7, 7, ip, 0, 0, chain=[2**64 - 512, ip, *returns[:3]], stack=struct.pack("<16Q", *words),
                       user_regs={frame: STACK + 16, stack: STACK, link: returns[0], pc: ip}, exact=False)
    return path.read_bytes()


def seeds(folder):
    """{target: inputs}. The perf.data files stay in the folder, as *.stacks."""
    found = {"unwinder": [], "data_flow": [], "instructions": []}
    (folder / "p.c").write_text(SOURCE)
    for machine, level in ((m, level) for m in MACHINES if shutil.which(m[0] + "gcc") for level in ("-O2", "-O0")):
        prefix, arch, path = *machine[:2], folder / "p"
        subprocess.check_call([prefix + "gcc", level, "-g", f"-fdebug-prefix-map={folder}=.", "-w", "-nostdlib",
                               "-static", "-fno-builtin", "-fno-stack-protector", "p.c", "-o", "p",
                               "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro"], cwd=folder)
        program, code = path.read_bytes(), (segments(path), *read_code(prefix, path))
        text, tables = ([int(word, 16) for word in re.search(rf" \{name} +\w+ +\w+ (\w+) (\w+)",
                                                             output("readelf", "-SW", path)).groups()]
                        for name in (".text", ".eh_frame"))
        stacks = stack_trace(folder / f"{arch}{level}.stacks", machine, *code)
        start, size = struct.unpack_from("<QQ", stacks, 40)

        def seed(trace, start, size, more):
            both = program + trace
            return after(struct.pack("<3I", len(program), start, size) + both, both[start:start + size] + bytes(more))

        found["unwinder"] += [seed(stacks, *part, more) for part in (tables, text, (len(program) + start, size))
                              for more in (1, 2)]
        found["instructions"].append(program[text[0]:sum(text)])
        trace = heap_trace(arch, *code)
        found["data_flow"] += [seed(trace, *text, more) for more in range(1, 6)]
    return found
