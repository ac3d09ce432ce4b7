"""Fixtures that several files of tests use."""

import pytest
from harness import run, shared


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """Linux's pmu-events/arch, unpacked."""
    folder = tmp_path_factory.mktemp("catalog")
    run("tar", "-xf", shared("catalogs/linux-6.12-pmu-events.tar.zst"), "-C", folder)
    return next(folder.glob("**/x86/mapfile.csv")).parents[1]
