/* A timer's samples on their way from the rings to the sink.
 *
 * They wait until the mappings of their time have come from all rings. Then their registers give an
 * instruction and an address, by the code of the files that the recorder has kept hold of, and go
 * no further. */
#pragma once

#include "fmt/perf_abi/record.h"
#include "record/core/sink.h"

struct sample_queue_options {
	size_t event; /* the sink's */
	struct perf_layout layout;
	const char *sysfs;
	bool finds_addresses;
};

struct sample_queue;

/* Those of the samples that reach the sink. */
uint64_t sample_queue_columns(const struct sample_queue_options *options);

/* From now on it is one of the sink's watchers. */
struct sample_queue *sample_queue_create(const struct sample_queue_options *options,
					 struct sink *sink);
void sample_queue_destroy(struct sample_queue *queue);

/* Copies the record. False if it is malformed. */
bool sample_queue_add(struct sample_queue *queue, const struct perf_record *record);
/* The time of the latest sample that was added, or change that the sink has shown. */
uint64_t sample_queue_latest(const struct sample_queue *queue);
/* Stores the samples up to that time. The sink must have shown all changes until then. */
void sample_queue_store(struct sample_queue *queue, uint64_t time, struct sink *sink);

/* These two are as of that time. */
void sample_queue_list_processes(const struct sample_queue *queue, u64_vec *pids);
uint64_t sample_queue_time_stored(const struct sample_queue *queue);
