/* Keeps a record of each load and store in the program's code, and reports their totals.
 *
 * A record outlives the translations of its instruction, which are many where blocks overlap. Other
 * code can only come to its address after those have been discarded. So a total is reported when
 * its address is translated again after a discard, and otherwise when the program ends. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_hashtable.h>

struct site {
	VgHashNode node; /* the key is the instruction's address */
	struct site *younger;
	ULong time;   /* at which the code that is being counted was there */
	UInt ordinal; /* among the instruction's loads, or its stores */
	enum sim_op op;
	struct sim_site *model;
	struct sim_time spent;
};

/* Every access writes to the model's part, so those parts lie close together. */
enum { SHELF_ALIGNMENT = 4096, SHELF_SITES = SHELF_ALIGNMENT / sizeof(struct sim_site) };
struct shelf {
	struct sim_site models[SHELF_SITES];
	struct site sites[SHELF_SITES];
};

static VgHashTable *sites;
/* In this order, neighbouring totals are alike, and so take little room in the trace. */
static struct site *oldest, **end = &oldest;
static ULong translation_time, discard_time, fork_time;

static void report(struct site *site)
{
	static ULong duration_rest;
	if (!site->model->accesses && !site->spent.duration)
		return;
	struct wire_total total = { .op = site->op,
				    .ip = site->node.key,
				    .time = VG_MAX(site->time, fork_time),
				    .total = sim_site_take_total(site->model, &model),
				    .duration = samples_nanoseconds(site->spent.duration,
								    &duration_rest) };
	total.stall = VG_MIN(total.duration, (site->spent.stall + 500) / 1000);
	site->spent = (struct sim_time){ 0 };
	if (options_settings()->periods[total.op])
		channel_put(tasks_header_at(WIRE_TOTAL, channel_next(1)), &total, sizeof(total),
			    NULL);
}

void sites_report(void)
{
	for (struct site *site = oldest; site; site = site->younger)
		report(site);
}

void sites_discard(void)
{
	for (struct site *site = oldest; site; site = site->younger) {
		if (site->model->accesses)
			sim_site_take_total(site->model, &model);
		if (site->spent.duration)
			site->spent = (struct sim_time){ 0 };
	}
}

/* What has been counted so far is the parent's to report. */
static void in_child(ThreadId id UNUSED)
{
	fork_time = channel_now();
	sites_discard();
}

static void discarded(Addr start UNUSED, VexGuestExtents extents UNUSED)
{
	discard_time = channel_next(1);
}

void sites_register(void)
{
	VG_(needs_superblock_discards)(discarded);
}

void sites_start(void)
{
	sites = VG_(HT_construct)("memrec.sites");
	VG_(atfork)(NULL, NULL, in_child);
}

void sites_begin_block(void)
{
	translation_time = channel_now();
}

static Word compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return a->ordinal != b->ordinal || a->op != b->op;
}

static struct site *add_site(struct site site)
{
	static struct shelf *shelf;
	static SizeT count;
	SizeT place = count++ % SHELF_SITES;
	if (!place)
		shelf = memory_allocate(sizeof(*shelf));
	site.model = &shelf->models[place];
	shelf->sites[place] = site;
	return &shelf->sites[place];
}

struct sim_site *sites_find(Addr ip, enum sim_op op, UInt ordinal, UInt size)
{
	struct site wanted = {
		.node.key = ip, .time = translation_time, .ordinal = ordinal, .op = op
	};
	struct site *site = VG_(HT_gen_lookup)(sites, &wanted, compare_sites);
	if (!site) {
		site = *end = add_site(wanted);
		end = &site->younger;
		VG_(HT_add_node)(sites, site);
	} else if (site->time < discard_time) {
		report(site);
		site->time = translation_time;
	}
	sim_site_describe(site->model, &model, op, size);
	return site->model;
}

struct sim_site *sites_find_work(Addr ip)
{
	return sites_find(ip, SIM_LOAD, UINT32_MAX, 0);
}

static struct site *whole_of(const struct sim_site *site)
{
	struct shelf *shelf = (struct shelf *)VG_ROUNDDN(site, SHELF_ALIGNMENT);
	return &shelf->sites[site - shelf->models];
}

void sites_add_time(struct sim_site *site, struct sim_time time)
{
	whole_of(site)->spent.duration += time.duration;
	whole_of(site)->spent.stall += time.stall;
}

Addr sites_ip(const struct sim_site *site)
{
	return whole_of(site)->node.key;
}
