/* Saved `perf stat` output, as tables of a text and the counts or the message that it must give. */
#include <math.h>

#include "base/buffer.h"
#include "fmt/perf_stat/reader.h"
#include "tests/unit/unit.h"

struct example {
	const char *text;
	const char *counts;  /* as describe() spells them; NULL if the text is refused */
	const char *message; /* part of the error or of a note; NULL if there is neither */
	enum perf_stat_decimal decimal;
};

#define HEADER " Performance counter stats for 'a':\n\n"

static void describe(const struct count_set *set, const struct count *count, struct buffer *out)
{
	if (out->len)
		buffer_puts(out, "; ");
	if (!isnan(set->time))
		buffer_printf(out, "@%g ", set->time);
	buffer_printf(out, "%s%s%s", set->place, *set->place ? " " : "", count->event);
	if (*count->pmu)
		buffer_printf(out, " of %s", count->pmu);
	if (count->state == COUNT_OK)
		buffer_printf(out, "=%.12g%s", count->value, count->unit);
	else
		buffer_puts(out, count->state == COUNT_NOT_COUNTED ? " uncounted" : " unsupported");
	if (count->coverage < 1)
		buffer_printf(out, " %g%%", 100 * count->coverage);
	if (count->noise > 0)
		buffer_printf(out, " +-%g", 100 * count->noise);
}

static void check(const struct example *example)
{
	SCOPED(counts_deinit) struct counts counts = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	SCOPED(buffer_deinit) struct buffer got = { 0 };
	struct perf_stat_options options = { .decimal = example->decimal };
	struct error *err = perf_stat_read(example->text, "f", &options, &notes, &counts);
	if (!example->counts) {
		if (!err)
			fail_msg("not refused: %s", example->text);
		assert_fails(err, example->message);
		return;
	}
	assert_ok(err);
	vec_for_each(set, &counts.sets)
		vec_for_each(count, &set->counts)
			describe(set, count, &got);
	if (!str_eq(buffer_str(&got), example->counts))
		fail_msg("got %s for %s", buffer_str(&got), example->text);
	const char *note = notes.set.strings.len ? notes.set.strings.at[0] : "";
	if (example->message ? !strstr(note, example->message) : *note)
		fail_msg("the note is '%s' for %s", note, example->text);
}

static void check_all(const struct example *examples, size_t len)
{
	for (size_t i = 0; i < len; i++)
		check(&examples[i]);
}

TEST(test_separators)
{
	static const struct example examples[] = {
		{ .text = "2.15,msec,task-clock,1.57%,2185419,50.00,0.030,CPUs "
			  "utilized\n,,,,,0.5,other\n",
		  "task-clock=2.15msec 50% +-1.57" },
		{ .text = "7,,cpu/event=0x3c,umask=0/,9,100.00,,\n", "cpu/event=0x3c,umask=0/=7" },
		{ .text = "7||cycles|9|25.00||\n", "cycles=7 25%" },
		{ .text = "7\t\tcycles\t9\t25.00\t\t\n", "cycles=7 25%" },
		{ .text = "7<=><=>cycles<=>9<=>25.00<=><=>\n", "cycles=7 25%" },
		{ .text = "7::sched:sched_switch:u:9:25.00::\n", "sched:sched_switch:u=7 25%" },
		{ .text = "<not counted>  cycles 0 0.00  \n7  faults [software] 9 100.00 1.0 "
			  "K/sec\n",
		  "cycles uncounted 0%; faults of software=7" },
		{ .text = "<not supported>,,cycles,0,100.00,,\n", "cycles unsupported" },
		{ .text = "1.50,Joules,power/energy-pkg/,9,100.00,,\n",
		  "power/energy-pkg/=1.5Joules" },
		{ .text = "1,,cycles,9,100.00\n2,,cycles,9,100.00\n3,,faults,9,100.00\n",
		  "cycles=1; cycles=2; faults=3" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_plain_rows)
{
	static const struct example examples[] = {
		{ .text = HEADER
		  "         1,234,567      cycles     #  1.0 GHz   ( +-  2.50% )  (50.00%)\n"
		  "               900      instructions  # 0.50 insn per cycle\n"
		  "                                 # 0.10 stalled cycles per insn  (75.00%)\n\n"
		  "       1.500000000 seconds time elapsed\n\n       0.250000000 seconds user\n"
		  "       0.000000000 seconds sys\n",
		  "cycles=1234567 50% +-2.5; instructions=900 75%; duration_time=1500000000ns; "
		  "user_time=250000000ns; system_time=0ns" },
		{ .text = HEADER
		  "    5 ns   duration_time\n 0.5 +- 0.1 seconds time elapsed  ( +- 20.00% )\n",
		  "duration_time=5ns" },
		{ .text = HEADER
		  "         5,000      cpu_core/branch-misses/     (80.00%)\n"
		  "         TopdownL1 (cpu_core)   #  40.0 %  tma_backend_bound\n"
		  "                                #  20.0 %  tma_retiring  (25.00%)\n"
		  "             7      cs          #  1.0 K/sec\n"
		  "         TopdownL1              #  40.0 %  tma_backend_bound\n"
		  "                                #  20.0 %  tma_retiring  ( +- 9.00% )\n"
		  "             9      slots       #  40.0 %  tma_backend_bound\n"
		  "                                #  10.0 %  tma_frontend_bound\n"
		  "                                #  20.0 %  tma_retiring  (25.00%)\n",
		  "cpu_core/branch-misses/=5000 80%; cs=7; slots=9 25%" },
		{ .text = HEADER "     7      cs\n     # Table of individual measurements:\n     "
				 "0.04363 (+0.00400) ##\n",
		  "cs=7" },
		{ .text = "7,,cs,9,100.00,,\n,225407,25.00,,,TopdownL1 (cpu_core)\n"
			  ",,,,,40.0,%  tma_backend_bound\n",
		  "cs=7" },
		{ .text = "{\"counter-value\" : \"7\", \"event\" : \"cs\"}\n{\"event-runtime\" : "
			  "9, "
			  "\"pcnt-running\" : 25.00, \"metricgroup\" : \"TopdownL1\"}\n",
		  "cs=7" },
		{ .text = "     Web Content-12                  7      faults\n",
		  "Web Content-12 faults=7; faults=7" },
		{ .text = "S0-D0-C1           2            181 047      cycles\n",
		  "S0-D0-C1 cycles=181047; cycles=181047" },
		{ .text = "                 7      cycles       web\n                 8      "
			  "cycles       db\n",
		  "db cycles=8; web cycles=7; cycles=15" },
		{ .text = "\033[1m1234567\033[0m cycles # \033[31m1.0\033[m GHz\n",
		  "cycles=1234567" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_json)
{
	static const struct example examples[] = {
		{ .text = "{\"thread\" : \"a\"b,c-7\", \"counter-value\" : \"2,500000\", \"unit\" "
			  ": \"msec\", \"event\" : \"task-clock\", \"variance\" : 1,25, "
			  "\"pcnt-running\" : 50,00, }\n{\"metric-value\" : 1,0}\n",
		  "a\"b,c-7 task-clock=2.5msec 50% +-1.25; task-clock=2.5msec 50% +-1.25" },
		{ .text = "[\n  {\n    \"cpu\": \"3\",\n    \"counter-value\": \"7\",\n    "
			  "\"event\": \"a\\/b\\/\"\n  }\n]\n",
		  "CPU3 a/b/=7; a/b/=7" },
		{ .text = "{\"counter-value\" : \"7.000000\", \"unit\" : \"\", \"event\" : \"cyc",
		  NULL,
		  "cut short" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_locales)
{
	static const struct example examples[] = {
		{ .text = "1.234.567 cycles\n1.234 faults\n", "cycles=1234567; faults=1234" },
		{ .text = "12,34,567 cycles\n", "cycles=1234567" },
		{ .text = "1\u202f234,50 msec task-clock\n1\u00a0234 faults\n1\u2019234 cs\n",
		  "task-clock=1234.5msec; faults=1234; cs=1234" },
		{ .text = "1.234 cycles (50,00%)\n", "cycles=1234 50%" },
		{ .text = "1.234 cycles\n 2,000000000 seconds time elapsed\n",
		  "cycles=1234; duration_time=2000000000ns" },
		{ .text = "1.234 cycles\n",
		  NULL,
		  "f:1: '1.234' is ambiguous: it is 1.234 with a decimal point and 1234 with" },
		{ .text = "1.234 cycles\n", "cycles=1234", NULL, PERF_STAT_DECIMAL_COMMA },
		{ .text = "1,234,567 cycles\n4,58 faults\n",
		  NULL,
		  "f:2: '4,58' needs a decimal comma" },
		{ .text = "2,15,msec,task-clock,1,57%,2185419,50,25,0,030,CPUs utilized\n",
		  "task-clock=2.15msec 50.25% +-1.57" },
		{ .text = "40,50,,X:R,9,100,00,,\n", "X:R=40.5cycles" },
		{ .text = "S0,2,15,msec,task-clock,9,100,,\n",
		  "S0 task-clock=15msec; task-clock=15msec" },
		{ .text = "S0,2,15,30,msec,task-clock,9,100,00,,\n",
		  "S0 task-clock=15.3msec; task-clock=15.3msec" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_sums)
{
	static const struct example examples[] = {
		{ .text = "1.000000000,CPU10,1,,cs,9,100.00\n1.000000000,CPU2,2,,cs,9,100.00\n1."
			  "500000000,CPU10,4,,cs,9,100.00\n1.500000000,CPU2,<not "
			  "counted>,,cs,0,0.00\n",
		  "@1 CPU2 cs=2; @1 CPU2 duration_time=1000000000ns; @1 CPU10 cs=1; @1 CPU10 "
		  "duration_time=1000000000ns; @1 cs=3; @1 duration_time=1000000000ns; @1.5 CPU2 "
		  "cs uncounted 0%; @1.5 CPU2 duration_time=500000000ns; @1.5 CPU10 cs=4; @1.5 "
		  "CPU10 duration_time=500000000ns; @1.5 cs=4 50%; @1.5 duration_time=500000000ns; "
		  "CPU2 cs=2 50%; CPU2 duration_time=1500000000ns; CPU10 cs=5; CPU10 "
		  "duration_time=1500000000ns; cs=7 75%; duration_time=1500000000ns" },
		{ .text = "a-1,5,,cs,9,100.00\nb-2,<not "
			  "counted>,,cs,0,100.00\na-1,8,ns,duration_time,8,100.00\nb-2,8,ns,"
			  "duration_time,8,100.00\n",
		  "a-1 cs=5; a-1 duration_time=8ns; b-2 cs uncounted; b-2 duration_time=8ns; cs=5; "
		  "duration_time=8ns" },
		{ .text = "1.0,5,,cs,9,100.00\nsummary,6,,cs,9,100.00\n",
		  "@1 cs=5; @1 duration_time=1000000000ns; duration_time=1000000000ns; cs=6" },
		{ .text = "7.0,1,,cs\n8.0,1,,cs\n9.0,1,,cs\n",
		  "@7 cs=1; @7 duration_time uncounted; @8 cs=1; @8 duration_time=1000000000ns; @9 "
		  "cs=1; @9 duration_time=1000000000ns; cs=3; duration_time uncounted",
		  "seem to be missing" },
		{ .text = "5,,cs,a,9,100.00\n2,,cs,/a/b/c,9,100.00\n1,,cs,ab,9,100.00\n"
			  "3,,faults,/a/b/c,9,100.00\n",
		  "/a/b/c cs=2; /a/b/c faults=3; a cs=5; ab cs=1; faults=3; cs=6" },
		{ .text = "1.0,5,,cs,/,9,100.00\n1.0,2,,cs,a,9,100.00\n",
		  "@1 / cs=5; @1 / duration_time=1000000000ns; @1 a cs=2; @1 a "
		  "duration_time=1000000000ns; @1 cs=5; @1 duration_time=1000000000ns; / cs=5; / "
		  "duration_time=1000000000ns; a cs=2; a duration_time=1000000000ns; cs=5; "
		  "duration_time=1000000000ns" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_latencies)
{
	static const struct example examples[] = {
		{ .text = "4,,X.Y:R\n5,,cpu/X.Y/uR\n6,,cpu/x.y/"
			  "r\n7,,A_B:retire_latency\n0,,C_D:R\n0,,mem:0x10:r\n",
		  "X.Y:R=4cycles; cpu/X.Y/uR=5cycles; cpu/x.y/R=6cycles; A_B:R=7cycles; C_D:R "
		  "uncounted; mem:0x10:r=0" },
		{ .text = HEADER "  0.00 A_B:p  0  0\n  0.00 C_D:p  5  0\n  2.50 cpu/E/up  4  10\n",
		  "A_B:R uncounted; C_D:R=0cycles; cpu/E/uR=2.5cycles" },
		{ .text = "CPU0,40,,X:R\nCPU1,0,,X:R\n",
		  "CPU0 X:R=40cycles; CPU1 X:R uncounted; X:R=40cycles" },
		{ .text = "CPU0  10.00 X:p  3  30\nCPU1  50.00 X:p  1  50\n",
		  "CPU0 X:R=10cycles; CPU1 X:R=50cycles; X:R=20cycles" },
		{ .text = "CPU0,10,,X:R\nCPU1,50,,X:R\nCPU0,900,,X,9,100.00\nCPU1,100,,X,9,100."
			  "00\n",
		  "CPU0 X:R=10cycles; CPU0 X=900; CPU1 X:R=50cycles; CPU1 X=100; X:R=14cycles; "
		  "X=1000" },
		{ .text = "1.0,10,,X:R\n2.0,30,,X:R\nsummary,40,,X:R\n",
		  "@1 X:R=10cycles; @1 duration_time=1000000000ns; @2 X:R=30cycles; @2 "
		  "duration_time=1000000000ns; X:R=20cycles; duration_time=2000000000ns" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_other_text)
{
	static const struct example examples[] = {
		{ .text = "3 files copied\n  12 my_file.txt\n1,2,3\n" HEADER "     7      cycles\n",
		  "cycles=7" },
		{ .text = "3 files copied\n12 my_file.txt\n1,apple,red\n{\"a\": "
			  "1}\n7,,cycles,9,100.00,,\n",
		  "cycles=7" },
		{ .text = "done, bye72,,cycles,9,100.00,,\n",
		  "cycles uncounted",
		  "some digits of 'done, bye72' may be the command's" },
		{ .text = "420,,cycles,9,100.00,,\n", "cycles=420" },
		{ .text = "072,,cycles,9,100.00,,\n", "cycles uncounted", "'072'" },
		{ .text = "3.1472,,cycles,9,100.00,,\n", "cycles uncounted", "'3.1472'" },
		{ .text = "499999950000001234567,,cycles,9,100.00,,\n",
		  "cycles uncounted",
		  "ran into it" },
		{ .text = "421500000,ns,duration_time,1500000,100.00,,\n",
		  "duration_time=1500000ns",
		  "'42'" },
		{ .text = "[50%] # of 2     1.000000000                  7      cs\n",
		  "@1 cs=7; @1 duration_time=1000000000ns; cs=7; duration_time=1000000000ns" },
		{ .text = "1;;cs;9;100.00\n2,,faults,9,100.00\n", "faults=2", "f:1: left out" },
		{ .text = "sum = 4272,,cycles,9,100.00,,\n5,,cs,9,100.00,,\n",
		  "cycles uncounted; cs=5",
		  "the count of cycles is unknown" },
		{ .text = "420.52,msec,task-clock,521000,100.00,,\n",
		  "task-clock=0.52msec",
		  "'42' was taken for the command's output" },
		{ .text = "sum = 4210.50,msec,task-clock,10500000,100.00,,\n",
		  "task-clock=10.5msec",
		  "'sum = 42' was taken" },
		{ .text = "1000.50,msec,task-clock,1000500000,100.00,,\n",
		  "task-clock=1000.5msec" },
		{ .text = "# done72,,cycles,9,100.00,,\n", "cycles uncounted", "'# done72'" },
		{ .text = "42CPU0,72,,cycles,9,100.00,,\n", "CPU0 cycles=72; cycles=72", "'42'" },
		{ .text = "byeCPU0,72,,cycles,9,100.00,,\n", "CPU0 cycles=72; cycles=72", "'bye'" },
		{ .text = "bye     1.000000000                  7      cs\n",
		  "@1 cs=7; @1 duration_time=1000000000ns; cs=7; duration_time=1000000000ns" },
		{ .text = "# started on Mon\n1,,cs,9,100.00\n# started on Tue\n2,,cs,9,100.00\n",
		  "cs=2",
		  "holds 2 runs; only the last, from line 4" },
		{ .text = "1,,cs,9,100.00\n2,,cs,9,100.00\n", "cs=1; cs=2", "if these are 2 runs" },
		{ .text = "1,,cs,9,100.00\n2,#?,%!,9,100.00,,\n", "cs=1", "f:2: left out" },
		{ .text = "1,,cs,9,100.00\n2,#?,cycles,9,100.00,,\n", "cs=1", "f:2: left out" },
		{ .text = "1,2,3,4,5\n1,,cs,9,100.00\n", "cs=1" },
		{ .text = "1,,cs,9,100.00\n2,,PM_RUN", "cs=1", "f:2: left out" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_spreadsheets)
{
	static const struct example examples[] = {
		{ .text = "sep=;\nRun "
			  "2;;;\nvalue;unit;event;time;%\n;;;\n\"1.500.000\";\"\";\"cycles\";\"9\";"
			  "\"50,5\";;;\n 2,5 ; MSEC ; task-clock\n",
		  "cycles=1500000 50.5%; task-clock=2.5msec" },
		{ .text = "\"7,,cycles,9,100.00,,\";;\n", "cycles=7" },
		{ .text = "1,50E+08;;cycles;2,00E+09;100\n", "cycles=150000000", "lost digits" },
		{ .text = "cpu1,<NOT COUNTED>,,CYCLES,0,100\n",
		  "CPU1 CYCLES uncounted; CYCLES uncounted" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

TEST(test_refusals)
{
	static const struct example examples[] = {
		{ .text = "", NULL, "holds no counts" },
		{ .text = HEADER " insn per cycle\n    0.50\n\n 1.000000000 seconds time elapsed\n",
		  NULL,
		  "--metric-only" },
		{ .text = "15O000,,cycles,9,100.00,,\n", NULL, "its value is not a number" },
		{ .text = HEADER "     7      cycles\n -1.5 seconds time elapsed\n",
		  NULL,
		  "f:4: duration_time cannot be negative" },
		{ .text = HEADER "     7      cycles   (180.00%)\n",
		  NULL,
		  "for 180.00% of the time" },
		{ .text = "{\"interval\" : -1.0, \"counter-value\" : \"7\", \"event\" : \"cs\"}\n",
		  NULL,
		  "cannot end at '-1.0'" },
		{ .text = "-1.000000000,5,,cycles,9,100.00,,\n", NULL, "not a time or a place" },
		{ .text = "    -1.000000000                  7      cs\n", NULL, "cannot end at" },
		{ .text = "-5,ns,duration_time,9,100.00,,\n", NULL, "its value is not a number" },
		{ .text = "-1.50,msec,task-clock,9,100.00,,\n", NULL, "its value is not a number" },
		{ .text = "-5,,cycles,9,100.00,,\n", NULL, "its value is not a number" },
		{ .text = "1.0,CPU0,about 5,,cycles,9,100.00,,\n",
		  NULL,
		  "its value is not a number" },
		{ .text = "1,,cs,9,100.00\nx5,,cycles,9,100.00\n",
		  NULL,
		  "f:2: this looks like a count, but other text" },
		{ .text = "150,000,,cycles,9,100.00,,\n", NULL, "not a time or a place" },
		{ .text = "421.000100000,5,,cs,9,100.00\n1.000100000,5,,faults,9,100.00\n",
		  NULL,
		  "ran into the time" },
		{ .text = "{\"counter-value\": 1, \"event\": \"a\"}, {\"counter-value\": 2, "
			  "\"event\": \"b\"}",
		  NULL,
		  "shares its line" },
		{ .text = "5,,,9,100.00,,\n", NULL, "the name of the event" },
		{ .text = "5,,<b>cycles,9,100.00,,\n", NULL, "the name of the event" },
		{ .text = "5,,cycles,9,n/a,,\n", NULL, "run time and a percentage" },
		{ .text = HEADER "        181,047,16      cycles\n",
		  NULL,
		  "f:3: this looks like a count" },
	};
	check_all(examples, ARRAY_LEN(examples));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_separators), cmocka_unit_test(test_plain_rows),
		cmocka_unit_test(test_json),	   cmocka_unit_test(test_locales),
		cmocka_unit_test(test_sums),	   cmocka_unit_test(test_latencies),
		cmocka_unit_test(test_other_text), cmocka_unit_test(test_spreadsheets),
		cmocka_unit_test(test_refusals),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
