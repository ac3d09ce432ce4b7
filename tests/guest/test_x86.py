"""What only Intel's and AMD's models are asked. models_x86.py has the commands."""

import pytest
from cases_x86 import DATA_BLOCKED, UNKNOWN
from expect import cell, check_cases
from harness import totals, view

command = pytest.mark.command


def counts(trace):
    return {row["event"]: row for row in view("stat", "--counts", trace) if row["pmu"]}


@command("cold")
def test_pebs_is_found_before_any_event_was_opened(guest):
    result = guest.result("cold")
    assert result.stdout == "0\n"
    check_cases(result.trace, guest.model.cases)


@command("period")
def test_a_fixed_period(guest):
    trace = guest.result("period").trace
    check_cases(trace, guest.model.cases)
    assert totals(trace, "var", "--fields=period", column="period")["cells"] == 1024 * totals(trace, "var")["cells"]


@command("ldlat")
def test_ldlat_leaves_out_the_faster_loads_and_no_others(guest):
    slow = {cell(number) for number, case in enumerate(guest.model.cases)
            if case.store or case.expect["local_weight"] > 49}
    assert set(totals(guest.result("ldlat").trace, "symbol_daddr", "--where=var=cells")) == slow


@command("high-ldlat")
def test_no_samples_are_put_down_to_a_high_ldlat(guest):
    assert "--ldlat" in guest.result("high-ldlat").stderr


@command("store-forward")
def test_the_leaders_event_is_sampled_only_when_asked_for(guest):
    blocked = {f"case_{number:02}" for number, case in enumerate(guest.model.cases)
               if DATA_BLOCKED.items() <= case.expect.items()}
    assert set(totals(guest.result("store-forward").trace, "sym")) == blocked
    assert not totals(guest.result("root").trace, "sym,mem").keys() & {(function, UNKNOWN) for function in blocked}


@command("count")
def test_the_fake_retires_two_instructions_a_cycle(guest):
    found = counts(guest.result("count").trace)
    cycles, instructions = (sum(int(row["value"] or 0) for event, row in found.items() if name in event)
                            for name in ("cycles", "instructions"))
    assert instructions == 2 * cycles > 0


@command("retire")
def test_retire_latency_as_a_count(guest):
    (row,) = counts(guest.result("retire").trace).values()
    if guest.model.cases[0].expect["retire_lat"] == UNKNOWN:
        assert (row["value"], row["status"]) == ("", "not supported")
    else:
        assert float(row["value"]) == 9


@command("metric")
def test_a_metric_with_retire_latency(guest):
    trace = guest.result("metric").trace
    print(counts(trace), view("stat", trace))
    assert False


@command("restricted-user")
def test_a_user_is_told_what_ibs_needs(guest):
    assert "perf_event_paranoid" in guest.result("restricted-user", status=125).stderr


@command("refused")
def test_hardware_that_cannot_sample_is_refused_with_the_reason(guest):
    assert {"no-pebs": "no PEBS", "no-ibs": "BIOS"}[guest.model.name] in guest.result("refused", status=125).stderr


@command("simulated")
def test_without_sampling_a_command_is_simulated(guest):
    result = guest.result("simulated")
    assert "simulator" in result.stderr
    assert {row["event"] for row in view("-i", result.trace, "--sort=op")} == {"simulated/loads/", "simulated/stores/"}


@command("timed")
def test_without_sampling_all_cpus_are_timed(guest):
    result = guest.result("timed")
    assert "levels are unknown" in result.stderr
    assert totals(result.trace, "sym,mem")["case_00", UNKNOWN] > 0
