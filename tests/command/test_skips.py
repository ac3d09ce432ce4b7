"""The suite's own rule for skips."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import run

HERE = Path(__file__).parent
PROBED = 'def test(): machine.need("zlib")'


@pytest.mark.parametrize("body, may_lack, outcome", [
    (PROBED, None, "skipped"), (PROBED, "tmux zlib", "skipped"), (PROBED, "", "failed"), (PROBED, "lib", "failed"),
    ('@machine.needs("zlib")\ndef test(): pass', "zlib", "skipped"),
    ('@machine.needs("zlib")\ndef test(): pass', "tmux", "error"),
    ('def test(): machine.need("misspelt")', None, "failed"),
    ('def test(): pytest.skip("needs zlib")', None, "skipped"),
    ('def test(): pytest.skip("needs zlib")', "zlib", "failed"),
    ('@pytest.mark.xfail\ndef test(): assert False', "zlib", "failed"),
    ('@pytest.mark.parametrize("a", [])\ndef test(a): pass', "zlib", "error"),
    ('pytest.importorskip("absent")', "zlib", "error")])
def test_only_a_named_probe_may_skip(tmp_path, body, may_lack, outcome):
    folder = tmp_path / "tests/command"
    folder.mkdir(parents=True)
    for name in "conftest.py", "harness.py", "machine.py":
        shutil.copy(HERE / name, folder)
    (folder / "test_it.py").write_text(f"import machine, pytest\n{body}\n")
    env = {**os.environ, "WITHOUT": "zlib", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MEMREC_MAY_LACK": may_lack}
    done = run(sys.executable, "-m", "pytest", "-q", cwd=folder, status=None,
               env={name: value for name, value in env.items() if value is not None})
    assert f"1 {outcome} in" in done.stdout and (done.returncode == 0) == (outcome == "skipped")


def test_no_file_of_tests_imports_another():
    assert [path.name for path in HERE.glob("*.py") if re.search(r"^(from|import) test_", path.read_text(), re.M)] == []
