"""The speed-ups that the simulator predicts for examples/patterns, beside the measured ones."""

import collections
import json
import statistics
import sys

import patterns
from measure import print_head, print_row, run

CLEAR_GAIN = 1.3

# Modelled seconds without and with the fix, diff's verdict, and the top function without the fix.
Prediction = collections.namedtuple("Prediction", "old new verdict top")


class Result(collections.namedtuple("Result", "pattern native top calibrated default")):
    @property
    def error(self):
        ratio = speed_up(self.calibrated) / self.native.speed_up
        return max(ratio, 1 / ratio)

    @property
    def same_top(self):
        return self.calibrated.top == self.top


def speed_up(prediction):
    return prediction.old / prediction.new


def predict(build, binaries, model, *settings):
    """The traces stay beside the binaries, for a closer look."""
    def memrep(*argv):
        return json.loads(run(build / "memrep", *argv, "--format=json").stdout)

    traces = [f"{binary}.{model}.data" for binary in binaries]
    for binary, trace in zip(binaries, traces):
        run(build / "memrec", "--source=sim", *settings, "-o", trace, binary)
    total = memrep("diff", *traces)["total"][0]
    rows = memrep("-i", traces[0], "--sort=sym", "--fields=seconds", "--where", "activity=user")["rows"]
    by_function = collections.Counter()
    for row in rows:
        by_function[patterns.plain_name(row["sym"])] += row["seconds"] or 0
    return Prediction(total["old_seconds"], total["new_seconds"], total["verdict"], by_function.most_common(1)[0][0])


def print_table(title, results):
    print_head(title, "Program", "Kind", "Measured", "Predicted", "Error", "Default model", "Verdict",
               "Measured seconds", "Modelled seconds", "Top function is perf's")
    for result in results:
        pattern, native, top, calibrated, default = result
        print_row(pattern.name, pattern.kind, f"{native.speed_up:.2f}", f"{speed_up(calibrated):.2f}",
                  f"{result.error:.2f}", f"{speed_up(default):.2f}", default.verdict or "none",
                  f"{native.old:.3f} to {native.new:.3f}", f"{calibrated.old:.3f} to {calibrated.new:.3f}",
                  "yes" if result.same_top else f"no: {calibrated.top}, not {top}")


def print_count(what, found, among):
    names = ", ".join(f"{r.pattern.name} ({r.default.verdict or 'no verdict'}, measured {r.native.speed_up:.2f})"
                      for r in found)
    print(f"- {what}: {len(found)} of {len(among)}{': ' * bool(found)}{names}")


def print_summary(results):
    controls = [r for r in results if r.pattern.kind == "none"]
    faults = [r for r in results if r.pattern.kind != "none"]
    gains = [r for r in results if r.native.speed_up >= CLEAR_GAIN]
    print()
    for name, group in ("all programs", results), ("the faults alone", faults):
        if group:
            worst = max(group, key=lambda r: r.error)
            print(f"- Error of the calibrated model over {name}: median "
                  f"{statistics.median(r.error for r in group):.2f}, worst {worst.error:.2f} ({worst.pattern.name})")
    print_count(f"Measured gains of {CLEAR_GAIN} or more that the default model does not call `better`",
                [r for r in gains if r.default.verdict != "better"], gains)
    print_count("Controls with a verdict other than `noise`",
                [r for r in controls if r.default.verdict != "noise"], controls)
    print(f"- The top function is perf's: {sum(r.same_top for r in results)} of {len(results)}")


def compare(options, pool, subjects, build, cache):
    tops = [patterns.top_function(options.perf, subject.binaries[0]) for subject in subjects]
    print("Simulating", file=sys.stderr)
    calibrated = pool.map(lambda s: predict(options.build, s.binaries, "calibrated", "--cache", cache), subjects)
    default = pool.map(lambda s: predict(options.build, s.binaries, "default"), subjects)
    results = [Result(subject.pattern, subject.native, *rest)
               for subject, *rest in zip(subjects, tops, calibrated, default)]
    print(f"Speed-ups in CPU time, built with `{build} -g`. Predicted, Error, Modelled seconds and "
          f"the top function are with `--cache {cache}`. The verdict is the default model's.")
    for group, title in ("seen", "Programs that the model was developed with"), ("unseen", "Unseen programs"):
        members = [result for result in results if result.pattern.group == group]
        if members:
            print_table(title, members)
            print_summary(members)
