"""memrec with the kernel's software events: what it records, and how the command and the output fare."""

import os
import pty
import re
import resource
import shutil
import signal
import stat
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import MEMREC, WORKLOADS, build, memrec, memrep, rows, run, totals, wait_until
from machine import has, needs, sysctl

SOFTWARE = ("--source", "software")
TOUCHERS = ("touch_in_main", "touch_in_thread", "touch_in_child")


@pytest.fixture(scope="module")
def toucher(tmp_path_factory):
    return build(WORKLOADS / "touch_pages.c", tmp_path_factory.mktemp("toucher"), "-fno-omit-frame-pointer")


live = needs("perf-events")


def summary(stderr):
    """(samples, lost) from memrec's last words."""
    found = re.search(r"([\d,]+) samples?, ([\d,]+) lost, [\d.]+ \w+ written to", stderr)
    assert found, stderr
    return tuple(int(number.replace(",", "")) for number in found.groups())


def assert_whole(stderr, trace="memrec.data"):
    assert sum(totals(trace, "sym").values()) == summary(stderr)[0] > 0
    assert not re.search("has no end|damaged", memrep("-i", trace, "--sort=sym").stderr)


def assert_pages_found(trace, stdout):
    page_size = int(stdout.split()[1])
    found = {key: count for key, count in totals(trace, "sym,var,symbol_daddr").items() if key[1] == "pages"}
    assert found == {(TOUCHERS[page // 16], "pages", f"pages+{page * page_size + 24:#x}"): 1 for page in range(48)}


def start(script, **options):
    """Record a shell script, and return once it has printed a line."""
    process = subprocess.Popen([MEMREC, *SOFTWARE, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, encoding="utf-8", **options)
    process.first_line = process.stdout.readline()
    return process


@live
def test_each_touched_page_is_found_in_threads_and_children(toucher):
    done = memrec("-d", "-e", "page-faults", "-c", "1", toucher)
    assert_pages_found("memrec.data", done.stdout)
    assert_whole(done.stderr)
    assert done.stderr.endswith("memrep\n") and "simulated" not in done.stderr


@needs("root", "users-perf-events")  # for any other user, all these tests run without privilege
def test_as_an_unprivileged_user(toucher):
    user = 60000 + os.getpid() % 5000  # of its own, since all of a user's rings share one allowance
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, user, user)
        recorder, program = shutil.copy(MEMREC, folder), shutil.copy(toucher, folder)
        options = {"user": user, "group": user, "extra_groups": [], "cwd": folder,
                   "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))}
        done = run(recorder, "-d", "-e", "page-faults", "-c", "1", program, **options)
        assert_pages_found(f"{folder}/memrec.data", done.stdout)
        for modes in [], ["--all-user"]:
            run(recorder, "--source=software", "-g", *modes, program, **options)
            assert ";" in memrep("export", "--to=folded", "-i", f"{folder}/memrec.data", "-o", "-").stdout
        secret = shutil.copy(toucher, f"{folder}/secret")
        os.chmod(secret, 0o711)
        if sysctl("fs.suid_dumpable") != 1:
            assert "drops its events" in run(recorder, "--source=software", secret, **options).stderr
            counted = run(recorder, "--stat", "-e", "page-faults", secret, **options)
            assert "drops its events" in counted.stderr and "not counted" in counted.stdout
        if sysctl("kernel.perf_event_paranoid") == 2:
            assert "only user mode" in done.stderr
            assert "no permission" in run(recorder, "-e", "page-faults:k", "true", status=125, **options).stderr


@live
def test_names_outlive_the_program(toucher):
    program = shutil.copy(toucher, "./copy")
    done = memrec(*SOFTWARE, "-g", program)
    os.remove(program)
    assert_pages_found("memrec.data", done.stdout)


@live
def test_a_program_replaced_at_once_does_not_lend_its_names(toucher):
    shutil.copy(toucher, "program")
    build(WORKLOADS / "touch_pages.c", Path("."), "-Dtouch_in_main=impostor", name="other")
    memrec(*SOFTWARE, "sh", "-c", "./program; rm program; cp other program")
    assert "impostor" not in totals("memrec.data", "sym")


@live
def test_events_share_the_rings_and_keep_their_periods(toucher):
    memrec("-e", "page-faults:u", "-e", "minor-faults:u", "-c", "100", toucher, "10000")
    counts = Counter()
    for row in rows("memrec.data", "sym"):
        counts[row["event"]] += int(row["samples"]) if row["sym"] == "storm" else 0
    assert counts.keys() == {"page-faults:u", "minor-faults:u"}
    assert all(80 <= count <= 101 for count in counts.values())  # each CPU keeps a remainder


@live
def test_what_does_not_fit_is_counted_once(toucher):
    """The recorder is stopped through two storms: a record tells of the first loss, and none of the second."""
    faults, cpu = 100000, min(os.sched_getaffinity(0))
    process = start(f"echo $$; read x; {toucher} {faults}; echo; read x; exec {toucher} {faults}",
                    preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))

    def go_on_alone():
        process.send_signal(signal.SIGSTOP)
        process.stdin.write("\n")
        process.stdin.flush()

    go_on_alone()
    process.stdout.readline()
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: os.path.exists("memrec.data") and os.path.getsize("memrec.data") > 20000)
    go_on_alone()
    wait_until(lambda: ") Z " in Path(f"/proc/{int(process.first_line)}/stat").read_text())
    process.send_signal(signal.SIGCONT)
    samples, lost = summary(process.communicate()[1])
    assert lost > 0 and samples + lost < 2 * faults + 2000
    if int(os.uname().release.split(".")[0]) >= 6:  # older kernels have no running total
        assert samples + lost >= 2 * faults


@live
def test_streams_and_status_are_the_commands():
    done = memrec("-q", *SOFTWARE, "sh", "-c", "cat; echo err >&2; exit 42", input="in\n", status=42)
    assert (done.stdout, done.stderr) == ("in\n", "err\n")


@live
def test_a_closed_stdout_is_seen_while_the_command_runs():
    process = start("exec >&-; read x; exit 3")
    assert process.first_line == ""
    process.communicate("\n")
    assert process.returncode == 3


@live
@pytest.mark.parametrize("command", [("grep", "-E", "^(Sig(Blk|Ign)|Umask)", "/proc/self/status"), ("env",),
                                     ("ls", "/proc/self/fd"), ("grep", "-v", "core", "/proc/self/limits")])
def test_the_command_inherits_what_it_would_alone(command):
    def unusual_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (12, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        os.umask(0o277)
        os.close(0)

    recorded = memrec("-e", "faults,minor-faults,major-faults,cs", *command, preexec_fn=unusual_state)
    assert recorded.stdout == run(*command, preexec_fn=unusual_state).stdout
    assert stat.S_IMODE(os.stat("memrec.data").st_mode) == 0o600


@live
@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_memrec_ends_by_the_commands_signal(number):
    assert_whole(memrec(*SOFTWARE, "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$", status=-number).stderr)


@live
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_to_memrec_reach_the_command(number):
    process = start(f"trap 'exit 7' {int(number)}; echo; while :; do :; done",
                    preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.send_signal(number)
    assert_whole(process.communicate()[1])
    assert process.returncode == 7


@live
def test_ctrl_c_ends_the_command_and_leaves_a_whole_trace():
    keyboard, terminal = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    process = start("exec cat /proc/self/comm - 2>&1", start_new_session=True, preexec_fn=take_terminal)
    os.write(keyboard, b"\x03")
    assert process.wait(60) == -signal.SIGINT
    assert_whole(process.communicate()[1])
    os.close(keyboard)
    os.close(terminal)


@live
def test_a_killed_recorder_leaves_what_it_had(toucher):
    process = start(f"{toucher}; read x")
    wait_until(lambda: "touch_in_child" in memrep("--sort=sym", "--format=csv", status=None).stdout)
    process.kill()
    process.communicate()
    assert totals("memrec.data", "sym")["touch_in_main"] >= 16
    assert os.listdir() == ["memrec.data"]


@live
def test_an_existing_file_is_kept():
    Path("a b").write_text("earlier")
    done = memrec(*SOFTWARE, "-o", "a b", "true")
    assert done.stderr.endswith("memrep -i 'a b'\n")
    assert Path("a b.old").read_text() == "earlier"
    assert stat.S_IMODE(os.stat("a b").st_mode) == 0o600
    assert sorted(os.listdir()) == ["a b", "a b.old"]


@live
def test_a_write_error_does_not_stop_the_command():
    process = start("echo; while [ ! -e go ]; do /bin/true; done; echo done")
    try:
        wait_until(lambda: os.path.exists("memrec.data"))
        limit = os.path.getsize("memrec.data") + 10
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        wait_until(lambda: os.path.getsize("memrec.data") >= limit)
    finally:
        Path("go").touch()
    stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (125, "done\n")
    assert "memrec.data is incomplete" in stderr and "File too large" in stderr


@live
def test_a_device_is_written_in_place():
    assert summary(memrec(*SOFTWARE, "-o", "/dev/null", "true").stderr)[0] > 0
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)


def test_a_link_is_not_written_through():
    Path("precious").write_text("precious")
    os.symlink("precious", "memrec.data")
    assert "symbolic link" in memrec(*SOFTWARE, "true", status=125).stderr
    assert Path("precious").read_text() == "precious"


@pytest.mark.parametrize("argv, status, message", [
    (["no-such-command"], 127, "No such file"),
    ([*SOFTWARE, "./plain"], 126, "Permission denied"),
    ([*SOFTWARE, "/"], 126, "Permission denied"),
    ([*SOFTWARE, "./script"], 127, "/no/such/shell"),
    (["--source=sim", "./script"], 127, "/no/such/shell"),
    ([], 125, "name a command"),
    (["--bogus", "true"], 125, "unknown option"),
    (["-zT", "--call-graph=lbr", "true"], 125, "expected dwarf, dwarf,SIZE or fp"),
    (["--call-graph=dwarf,65K", "true"], 125, "up to 64K"),
    (["--source=software", "--call-graph=dwarf,64K", "-m1", "true"], 125, "too small for copies of the stack"),
    (["--dry-run", "--cache=l1=33"], 125, "not a whole number"),
    (["-c", "0", "true"], 125, "above 0"),
    (["-c", "1", "-F", "1", "true"], 125, "give one"),
    (["-t", "fetch", "true"], 125, "expected load"),
    (["-e", "bogus", "true"], 125, "page-faults, minor-faults"),
    (["-e", "faults:x", "true"], 125, "u (user) or k (kernel)"),
    (["-e", ",", "true"], 125, "name of an event"),
    (["-e", "cycles", *SOFTWARE, "true"], 125, "hardware event"),
    (["--source=hardware", "--sysfs=.", "true"], 125, "no PMU"),
    ([*SOFTWARE, "-o", "missing/trace", "true"], 125, "cannot write missing/trace"),
    ([*SOFTWARE, "-o", ".", "true"], 125, "a directory"),
])
def test_a_failure_to_start_is_one_line_and_leaves_the_old_trace(argv, status, message):
    Path("memrec.data").write_text("earlier")
    Path("plain").write_text("echo\n")
    Path("script").write_text("#!/no/such/shell\n")
    os.chmod("script", 0o755)
    done = memrec(*argv, status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert Path("memrec.data").read_text() == "earlier"
    assert sorted(os.listdir()) == ["memrec.data", "plain", "script"]


def test_without_a_pmu_it_says_so_and_simulates():
    done = memrec("-d", "--sysfs=.", "true", status=0 if has("valgrind") or has("perf-events") else 125)
    assert "no PMU" in done.stderr
    assert ("simulated sample" in done.stderr) == has("valgrind")
    assert ("using the timer" in done.stderr) == (has("perf-events") and not has("valgrind"))


@pytest.mark.parametrize("option", ["--source=sim", "--cache=zen4", "--numa-nodes=2", "--no-prefetch"])
def test_a_simulation_that_was_asked_for_is_no_fallback(option):
    assert "no PMU" not in memrec(option, "--sysfs=.", "true", status=0 if has("valgrind") else 125).stderr


@live
def test_page_faults_are_not_passed_for_a_clean_bill():
    memrec(*SOFTWARE, "true")
    assert "advise" not in memrep().stdout and "No rule can be tried" in memrep("advise").stdout


def test_help_and_version():
    assert "--source auto|hardware|sim|timer|software" in memrec("-h").stdout
    assert re.fullmatch(r"memrec [\d.]+\nfeatures: .*\n", memrec("--version").stdout)
