"""memrec's -o with %h, %p and %r."""

import os
import subprocess

import pytest
from harness import MEMREC, memrec
from machine import needs

PLAIN = {name: value for name, value in os.environ.items() if "RANK" not in name and name != "SLURM_PROCID"}


@needs("perf-events")
def test_parallel_ranks_write_a_file_each(tmp_path):
    ranks = [{"OMPI_COMM_WORLD_RANK": "0", "SLURM_PROCID": "9"}, {"PMI_RANK": "1"}, {"SLURM_PROCID": "2"}]
    jobs = [subprocess.Popen([MEMREC, "-e", "page-faults:u", "-c", "1", "-o", "%h.%r.%p.%%p", "true"], cwd=tmp_path,
                             env={**PLAIN, **rank}, stderr=subprocess.PIPE, text=True) for rank in ranks]
    names = [f"{os.uname().nodename}.{rank}.{job.pid}.%p" for rank, job in enumerate(jobs)]
    for name, job in zip(names, jobs):
        assert name in job.communicate()[1].splitlines()[-1].split(" -i ")[1]
    assert sorted(os.listdir(tmp_path)) == names


@pytest.mark.parametrize("name, variables, cause", [
    ("a%x", {}, "after % comes"), ("a%", {}, "after % comes"), ("%r", {}, "mpirun"),
    ("%r", {"PMI_RANK": "one"}, "PMI_RANK is 'one'")])
def test_a_name_that_cannot_be_filled_in_runs_nothing(tmp_path, name, variables, cause):
    assert cause in memrec("-o", name, "touch", "ran", cwd=tmp_path, env={**PLAIN, **variables}, status=125).stderr
    assert not os.listdir(tmp_path)
