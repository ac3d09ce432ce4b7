/* What a perf.data file says about itself: its events' attributes, and its feature sections. The
 * file form keeps these around the data, and the pipe form sends them as records. */
#pragma once

#include "fmt/perf_abi/record.h"
#include "fmt/trace/limits.h"
#include "fmt/trace/trace.h"

struct perf_header {
	const struct trace *trace;
	struct sideband *sideband; /* the trace's */
	struct perf_decoder *decoder;
	uint32_t cpu_count;
	bool whole_cpus;	   /* CPUs were measured, and not tasks */
	uint64_t unknown_features; /* how many were skipped */
	struct error *excess;	   /* the limit that the section in hand has passed */
	struct rowmap build_ids;   /* path -> build ID, both as IDs in the side-band's strings */
	struct rowmap cpu_places;  /* CPU -> index in the side-band's cpus */
};

/* Borrows the trace and the decoder, and fills the side-band and the decoder. */
void perf_header_init(struct perf_header *header, struct trace *trace,
		      struct perf_decoder *decoder);
void perf_header_deinit(struct perf_header *header);

/* Adds an event from its perf_event_attr, of any size, and its list of IDs. */
void perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);
bool perf_header_uses_feature(uint64_t feature);
/* Passes over a feature that we have no use for. The samples can do without any of them, so one
 * that is malformed or over a limit costs only a note. */
void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor in);
/* Adds that note, if the feature is of use, and frees `why`. */
void perf_header_skip_feature(struct perf_header *header, uint64_t feature, struct error *why);
/* Takes the perf tool's records that stand in for the above, and passes over other types. */
bool perf_header_add_record(struct perf_header *header, const struct perf_record *record);

/* Fills in what depends on several parts: columns, provenance, build IDs, losses. */
void perf_header_finish(struct perf_header *header);

/* The number of the event's PMU. On a hybrid CPU, a generic event has that in its config. */
uint64_t perf_pmu_type(const struct event *event);

/* One entry of the build-ID table, which has the form of a record in both forms of the file. */
bool perf_header_add_build_id(struct perf_header *header, const struct perf_record *record);
