"""The suite's own rules, for skips and for imports."""

import ast
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, run

pytestmark = pytest.mark.once

PROBED = 'def test(): machine.need("lzma")'


@pytest.mark.parametrize("body, may_lack, outcome", [
    (PROBED, None, "skipped"), (PROBED, "tmux lzma", "skipped"), (PROBED, "", "failed"), (PROBED, "lib", "failed"),
    ('@machine.needs("lzma")\ndef test(): pass', "lzma", "skipped"),
    ('@machine.needs("lzma")\ndef test(): pass', "tmux", "error"),
    ('def test(): machine.need("misspelt")', None, "failed"),
    ('def test(): pytest.skip("needs lzma")', None, "skipped"),
    ('def test(): pytest.skip("needs lzma")', "lzma", "failed"),
    ('@pytest.mark.xfail\ndef test(): assert False', "lzma", "failed"),
    ('@pytest.mark.parametrize("a", [])\ndef test(a): pass', "lzma", "error"),
    ('pytest.importorskip("absent")', "lzma", "error")])
def test_only_a_named_probe_may_skip(tmp_path, body, may_lack, outcome):
    folder = tmp_path / "tests/command"
    folder.mkdir(parents=True)
    for name in "conftest.py", "harness.py", "machine.py", "terminal.py":
        shutil.copy(ROOT / "tests/command" / name, folder)
    (folder / "test_it.py").write_text(f"import machine, pytest\n{body}\n")
    env = {**os.environ, "WITHOUT": "lzma", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MEMREC_MAY_LACK": may_lack}
    done = run(sys.executable, "-m", "pytest", "-q", cwd=folder, status=None,
               env={name: value for name, value in env.items() if value is not None})
    assert f"1 {outcome} in" in done.stdout and (done.returncode == 0) == (outcome == "skipped")


def imported(path):
    """The parts of every name that a file imports, at any depth."""
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, (ast.Import, ast.ImportFrom))]
    names = [alias.name for node in nodes for alias in node.names] + [getattr(node, "module", "") for node in nodes]
    return {part for name in names if name for part in name.split(".")}


def test_no_file_imports_a_module_of_tests():
    files = list((ROOT / "tests").rglob("*.py"))
    modules = {path.stem for path in files if path.stem.startswith("test_")}
    assert Path(__file__).stem in modules and "harness" in imported(Path(__file__))
    assert [path.name for path in files if imported(path) & modules] == []
