"""The synthetic inputs of the report benchmarks. Each is made once, and kept in a folder."""

import json
import random
import struct
import subprocess
import sys

from measure import ROOT, run

sys.path.insert(0, str(ROOT / "tests/tools"))
import perfdata  # noqa: E402

MILLION = 1_000_000


def repeat(source, times, folder):
    """The records of mkbench's recording in `source`, again and again, with the truth about them."""
    folder.mkdir(parents=True, exist_ok=True)
    whole = memoryview((source / "bench.data").read_bytes())
    start, size = struct.unpack_from("<QQ", whole, 40)
    head, tail = bytearray(whole[:start]), bytearray(whole[start + size:])
    struct.pack_into("<Q", head, 48, size * times)
    for feature in range(bin(int.from_bytes(head[72:104], "little")).count("1")):
        struct.pack_into("<Q", tail, 16 * feature, struct.unpack_from("<Q", tail, 16 * feature)[0] + size * (times - 1))
    with open(folder / "bench.data", "wb") as out:
        out.writelines([head, *[whole[start:start + size]] * times, tail])
    title, *rows = (line.split("\t") for line in (source / "truth.tsv").read_text().splitlines())
    rows = [[*row[:2], *(str(int(number) * times) for number in row[2:])] for row in rows]
    (folder / "truth.tsv").write_text("".join("\t".join(row) + "\n" for row in [title, *rows]))


class Inputs:
    def __init__(self, folder, build):
        self.folder, self.build = folder, build
        folder.mkdir(parents=True, exist_ok=True)

    def made(self, name, write):
        path, unfinished = self.folder / name, self.folder / f"unfinished-{name}"
        if not path.exists():
            write(unfinished)
            unfinished.rename(path)
        return path

    def compile(self, name, *more):
        run("cc", "-O2", "-g", "-D_GNU_SOURCE", "-I", ROOT, ROOT / f"tests/bench/{name}.c", *more,
            "-o", self.folder / name)
        return self.folder / name

    def perf_data(self, millions):
        folder = self.folder / f"{millions}M"
        if (folder / "truth.tsv").exists():
            pass
        elif millions > 10 and millions % 10 == 0:
            repeat(self.perf_data(10).parent, millions // 10, folder)
        else:
            run(ROOT / "tests/tools/mkbench", folder, millions * MILLION)
        return folder / "bench.data"

    def export(self, source):
        """Made anew, since the writer may have changed."""
        run(self.build / "memrep", "export", "--to=memrec", "-i", source, "-o", self.folder / "own.data")
        return self.folder / "own.data"

    def scattered(self):
        return self.made("random.data", lambda path: run(self.build / "scatter", self.perf_data(10), path))

    def simulated(self):
        """None where the simulator was not built."""
        if not (self.folder / "random-sim.data").exists() and not any(self.build.glob("libexec/memrec/memrec-*-linux")):
            return None
        return self.made("random-sim.data", lambda path: run(
            self.build / "memrec", "--source", "sim", "-c", 1, "-o", path, self.compile("random_loads"), 10 * MILLION))

    def allocations(self, live):
        """10M blocks, so many of them at once, and 1M samples."""
        def write(path):
            maker = self.compile("allocations", self.build / "libmem.a", "-lzstd", "-pthread")
            with open(path, "wb") as trace:
                subprocess.run([maker, str(10 * MILLION), str(live), str(MILLION)], stdout=trace, check=True)
        return self.made(f"allocations-{live}.data", write)

    def chains(self):
        """100,000 chains, 120 deep, that have nothing in common: the worst case for callers."""
        def write(path):
            base, pid, source, program = 0x555500000000, 100, self.folder / "many.c", self.folder / "many"
            source.write_text("".join(f"int function_{i}(int x) {{ return x + {i}; }}\n" for i in range(1000))
                              + "int main(void) { return 0; }\n")
            run("cc", "-fPIE", "-pie", source, "-o", program)
            places = [base + symbol[0] + 4 for name, symbol in perfdata.symbols(program).items() if "function_" in name]
            choose = random.Random(1).choices
            with perfdata.Writer(str(path), [("cpu/mem-loads/P", 0x1CD)],
                                 sample_type=perfdata.COMMON | perfdata.WEIGHT_STRUCT | perfdata.CALLCHAIN) as writer:
                writer.comm(1, pid, pid, "many", exec_=True)
                writer.mmap_elf(2, pid, base, str(program))
                for time in range(100_000):
                    chain = choose(places, k=120)
                    writer.sample(10 + time, pid, pid, chain[0], 0, perfdata.data_src("L1"), weight=5, chain=chain)
        return self.made("chains.data", write)

    def metrics(self, count):
        """memrep's arguments for so many metrics, in trees of four."""
        def formula(i):
            return f"m{i + 1} + m{i + 2} + m{i + 3}" if i % 4 == 0 else f"{i} * instructions / cycles"
        metrics = [{"MetricName": f"m{i}", "MetricExpr": formula(i)} for i in range(count)]
        counts = "2000,,cycles,1000,100.00,,\n1000,,instructions,1000,100.00,,\n"
        return ["stat", "-M", "all", "-i", self.made("counts.csv", lambda path: path.write_text(counts)),
                "--metrics", self.made(f"metrics-{count}.json", lambda path: path.write_text(json.dumps(metrics)))]
