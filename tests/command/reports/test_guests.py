"""Traces that memrec recorded through Linux's real drivers, over the fake PMUs of `make guest-test`."""

import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "tests/guest"))
from expect import check_cases  # noqa: E402
from guest import KEPT, all_models  # noqa: E402


@pytest.mark.parametrize("trace", sorted(KEPT.glob("*.data")), ids=lambda path: path.stem)
def test_a_kept_trace_holds_what_was_injected(trace):
    check_cases(trace, all_models()[trace.stem].cases)
