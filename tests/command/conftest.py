"""Fixtures that several files of tests use, and the rule for skips."""

import os

import pytest
from harness import run, shared
from machine import need
from terminal import Terminal

MAY_LACK = os.environ.get("MEMREC_MAY_LACK")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*names): skip unless these probes of machine.py succeed")
    config.addinivalue_line("markers", "once: shows sanitizers nothing that other tests do not, so their pass omits it")


def pytest_runtest_setup(item):
    __tracebackhide__ = True
    need(*(name for mark in item.iter_markers("needs") for name in mark.args))


def judge_skip(report, lacking):
    """Where MEMREC_MAY_LACK is set, a skip is a failure unless a probe that it names explains it."""
    if MAY_LACK is None or not report.skipped or set(lacking) & set(MAY_LACK.split()):
        return
    why = f"MEMREC_MAY_LACK lacks {' '.join(lacking)}" if lacking else "it bypasses machine.py"
    report.outcome, report.longrepr = "failed", f"unexpected skip, as {why}: {report.longrepr}"
    vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    judge_skip(report, getattr(call.excinfo and call.excinfo.value, "lacking", []))


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    judge_skip((yield).get_result(), [])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """Linux's pmu-events/arch, unpacked."""
    folder = tmp_path_factory.mktemp("catalog")
    run("tar", "-xf", shared("catalogs/linux-6.12-pmu-events.tar.zst"), "-C", folder)
    return next(folder.glob("**/x86/mapfile.csv")).parents[1]


@pytest.fixture
def terminal(tmp_path):
    need("tmux", "ncurses")
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server", status=None)
