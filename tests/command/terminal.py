"""A terminal for the browser: a tmux server of a test's own, and ways to read its screen."""

import re
import shlex
import time
from pathlib import Path

from harness import MEMREP, run, wait_until


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *argv, **options):
        return run("tmux", "-u", "-S", "socket", "-f", "/dev/null", *argv, cwd=self.folder, **options).stdout

    def start(self, *argv, view="tui", before="", after="", width=80, height=24):
        """Runs memrep under a shell with job control, which says how it ended and if the modes are back."""
        command = shlex.join(str(word) for word in (MEMREP, view, *argv))
        (self.folder / "script").write_text(f"""
            set -m; trap : INT; unset NO_COLOR; export LC_ALL=C.UTF-8 TERM=screen MEMREP_PROGRESS_DELAY=0
            modes=$(stty -g); report() {{ echo "status $1, $([ "$modes" = "$(stty -g)" ] && echo restored)"; }}
            echo the shell
            {before} sh -c 'echo $$ >pid; exec "$@"' sh {command}; report $?; {after}
            read -r line""")
        self.tmux("new-session", "-d", "-x", width, "-y", height, "sh", "script")

    def is_busy(self):
        """Whether memrep runs or waits for a CPU, and so may have drawn only a part of the screen."""
        try:
            stat = Path(f"/proc/{int((self.folder / 'pid').read_text())}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError, ValueError):  # not started yet, or gone
            return False
        return stat.rpartition(") ")[2][0] in "RD"

    def resize(self, width, height):
        """tmux changes its screen at once, but may tell the program only later."""
        self.tmux("resize-window", "-x", width, "-y", height)
        tty = self.tmux("display", "-p", "#{pane_tty}").strip()
        wait_until(lambda: run("stty", "-F", tty, "size").stdout == f"{height} {width}\n")

    def wait(self, text, *flags):
        """The screen's lines, once they hold the text and have settled."""
        deadline, before = time.monotonic() + 60, None
        while True:
            screen = self.tmux("capture-pane", "-p", *flags)
            if text in screen and "Reading the samples" not in screen and screen == before:
                return screen.splitlines()
            assert time.monotonic() < deadline, f"no {text!r} in:\n{screen}"
            before = None if self.is_busy() else screen
            time.sleep(0.01)

    def press(self, keys, text):
        self.tmux("send-keys", *keys.split())
        return self.wait(text)

    def assert_restored(self, status):
        assert "the shell" in self.wait(f"status {status}, restored")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"


def labels(screen):
    return [line.split()[-1] for line in screen if re.match(r"[> ] +\d+\.\d\d% ", line)]


def chosen(screen):
    return next(line for line in screen if line.startswith(">"))
