"""What only Intel's and AMD's models are asked. models_x86.py has the commands."""

import pytest
from cases_x86 import DATA_BLOCKED, NO_LATENCY, UNKNOWN
from expect import cell, check_cases
from harness import totals, view
from models_x86 import RETIRE_CYCLES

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
    if guest.model.cases[0].expect["retire_lat"] == NO_LATENCY:
        assert (row["value"], row["status"]) == ("", "not supported")
    else:
        assert float(row["value"]) == RETIRE_CYCLES


@command("metric")
def test_a_metric_with_retire_latency(guest):
    trace = guest.result("metric").trace
    values = {event.split("/")[1]: float(row["value"]) for event, row in counts(trace).items() if event[-1] != "R"}
    share = values["MEM_INST_RETIRED.LOCK_LOADS"] * RETIRE_CYCLES / values["CPU_CLK_UNHALTED.THREAD"]
    (metric,) = view("stat", trace)
    assert float(metric["value"]) == pytest.approx(100 * share) and share > 0


@command("restricted-user")
def test_a_user_is_told_what_ibs_needs(guest):
    assert "perf_event_paranoid" in guest.result("restricted-user", status=125).stderr


@command("precise-user-cycles")
def test_precise_cycles_are_ibs_which_cannot_leave_out_the_kernel(guest):
    assert "IBS cannot sample user or kernel mode alone" in guest.result("precise-user-cycles", status=125).stderr


@command("too-precise")
def test_the_highest_precision_is_named(guest):
    assert "the most is :pp," in guest.result("too-precise", status=125).stderr


@command("precise-instructions")
def test_the_most_precise_instructions_do_without_latencies(guest):
    result = guest.result("precise-instructions")
    assert "retire latencies were not recorded" in result.stderr
    assert totals(result.trace, "sym")["case_00"] > 0


@command("offline")
def test_a_pmu_without_online_cpus_is_not_called_absent(guest):
    assert "cpu_atom has no CPU online" in guest.result("offline").stderr


@command("simulated")
def test_hardware_that_gives_no_levels_is_passed_over_with_the_reason(guest):
    reasons = {"no-pebs": "no PEBS", "kvm-pebs": "gives no levels", "no-ibs": "BIOS"}
    assert reasons[guest.model.name] in guest.result("simulated").stderr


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
