/* The targets for text. */
#include "decode/binary/jit.h"
#include "decode/elf/kallsyms.h"
#include "decode/event/event_name.h"
#include "decode/metric/expr.h"
#include "decode/name/demangle.h"
#include "decode/name/heap_wrapper.h"
#include "decode/name/library_type.h"
#include "record/sources/event/encode.h"
#include "record/sources/pmu/plan.h"
#include "tests/fuzz/fuzz.h"

#define PMUS "sys/bus/event_source/devices/"

static const char *const hybrid_machine[][2] = {
	{ "sys/devices/system/cpu/online", "0-3" },
	{ PMUS "software/type", "1" },
	{ PMUS "cpu_core/type", "4" },
	{ PMUS "cpu_core/cpus", "0-1" },
	{ PMUS "cpu_core/caps/max_precise", "3" },
	{ PMUS "cpu_core/format/event", "config:0-7,32-35" },
	{ PMUS "cpu_core/format/umask", "config:8-15" },
	{ PMUS "cpu_core/format/cmask", "config:24-31" },
	{ PMUS "cpu_core/format/ldlat", "config1:0-15" },
	{ PMUS "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
	{ PMUS "cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82" },
	{ PMUS "cpu_atom/type", "10" },
	{ PMUS "cpu_atom/cpus", "2-3" },
	{ PMUS "cpu_atom/format/event", "config:0-7" },
	{ PMUS "uncore_imc_0/type", "14" },
	{ PMUS "uncore_imc_0/cpumask", "0" },
	{ PMUS "uncore_imc_0/format/event", "config:0-63" },
};

static const char counts[] = "1000,,a,50,100.00,,\n0,,b,50,25.00,,\n<not counted>,,c,0,0.00,,\n"
			     "7,,cpu_core/d/,50,100.00,,\n9,,cpu_atom/d/,50,100.00,,\n"
			     "2000000,ns,duration_time,50,100.00,,\n";

/* As -e takes them. Only planned: nothing is opened. */
void fuzz_events(const struct fuzz_input *input)
{
	static struct sysfs host;
	static const struct machine_options machine = { .sysfs = "sys",
							.cpuid = "GenuineIntel-6-AA" };
	if (!host.pmus.len) {
		for (size_t i = 0; i < ARRAY_LEN(hybrid_machine); i++)
			fuzz_write_text(hybrid_machine[i][0], hybrid_machine[i][1]);
		if (sysfs_read(&machine, &host))
			abort();
	}
	SCOPED(arena_deinit) struct arena arena = { 0 };
	struct event_name name;
	event_name_parse(input->text, "", input->size % 2, &(struct pmu_catalog){ 0 }, &arena,
			 &name);

	SCOPED(vec_release) event_spec_vec specs = { 0 };
	SCOPED(vec_release) draft_vec drafts = { 0 };
	struct error *err = syntax_parse_events(input->text, &arena, &specs);
	for (size_t i = 0; !err && i < specs.len; i++)
		err = encode_event(&host, &specs.at[i], &arena, &drafts);
	const char *text = input->text;
	struct sample_options sampling = { .events = { &text, 1, 1 } };
	static const struct target target;
	struct pmu_options options = { &machine, &target, .sampling = &sampling };
	SCOPED(plan_deinit) struct plan plan = { 0 };
	error_free(err ?: plan_make(&options, &plan));
}

/* One that parses is also computed, as a metric and as its threshold. */
void fuzz_formula(const struct fuzz_input *input)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	expr steps = { 0 };
	struct error *err = expr_parse(input->text, &arena, &steps);
	vec_deinit(&steps);
	if (err) {
		error_free(err);
		return;
	}
	SCOPED(buffer_deinit) struct buffer quoted = { 0 };
	for (const char *at = input->text; *at; at++)
		buffer_printf(&quoted, "\\u%04x", (unsigned char)*at);
	const char *formula = buffer_str(&quoted);
	fuzz_write_text("metrics.json",
			arena_printf(&arena,
				     "[{\"MetricName\": \"m\", \"MetricExpr\": \"%s\"},"
				     " {\"MetricName\": \"n\", \"MetricExpr\": \"a / 2\","
				     " \"MetricThreshold\": \"%s\"}]",
				     formula, formula));
	fuzz_write_text("counts", counts);
	fuzz_memrep("stat counts --metrics metrics.json -M m,n --param p=2");
}

/* Told apart by how they start: metrics and events, retire latencies, or else a board file. */
void fuzz_catalog(const struct fuzz_input *input)
{
	fuzz_write("definitions", input->data, input->size);
	fuzz_write_text("counts", counts);
	if (*input->text == '[')
		fuzz_memrep("stat counts --metrics definitions -M m --describe");
	else if (*input->text == '{')
		fuzz_memrep("stat counts --retire-latency definitions --cpuid GenuineIntel-6-AA");
	else
		fuzz_memrep("stat counts --board definitions -M all");
}

void fuzz_stat_text(const struct fuzz_input *input)
{
	fuzz_write("counts", input->data, input->size);
	if (input->thorough || input->size % 8)
		fuzz_memrep("stat counts --counts");
	if (input->thorough || input->size % 8 == 0)
		fuzz_memrep("stat counts -M all --cpuid GenuineIntel-6-AA --format json");
}

/* The short cut and the search must agree. */
static void look_up_all(const struct symtab *table)
{
	vec_for_each(symbol, &table->symbols) {
		uint64_t ends[] = { symbol->vaddr, symbol->vaddr + symbol->size };
		for (size_t i = 0; i < ARRAY_LEN(ends); i++)
			if (symtab_find(table, symbol->kind, ends[i]) !=
			    symtab_search(&table->by_kind[symbol->kind], ends[i]))
				abort();
	}
}

static void read_as_jit_map(const struct fuzz_input *input)
{
	fuzz_write("root/tmp/perf-1.map", input->data, input->size);
	struct sideband sideband = { 0 };
	struct binary_set *set =
		binary_set_create(&(struct binary_search){ .symfs = "root" }, NULL);
	binary_set_add_saved(set, &sideband);
	struct binary *map = jit_add(set, &(struct jit_process){ .pid = 1 });
	look_up_all(binary_symtab(map));
	binary_set_destroy(set);
}

/* As a JIT map, and as a kernel's list of symbols. */
void fuzz_symbol_lists(const struct fuzz_input *input)
{
	read_as_jit_map(input);
	SCOPED(kallsyms_deinit) struct kallsyms list = { 0 };
	struct error *err = kallsyms_read("root/tmp/perf-1.map", &list);
	if (!err) {
		SCOPED(symtab_deinit) struct symtab table = { 0 };
		kallsyms_export(&list, "", kallsyms_address(&list, "_text"), &table);
		kallsyms_export(&list, "ext4", kallsyms_module_start(&list, "ext4"), &table);
		symtab_index(&table);
		look_up_all(&table);
	}
	error_free(err);
}

/* A symbol of C++, Rust, D or Fortran, and what is read from its demangled form. */
void fuzz_names(const struct fuzz_input *input)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 }, abridged = { 0 };
	demangle(input->text, &name);
	const char *text = buffer_str(&name);
	demangle_abridge(text, &abridged);
	wrapper_function(text, input->text);
	library_is_counted_block(text);
	library_erases_pointer(text);
	is_filler_name(text);
}
