/* Where a report's numbers came from, and what is missing from them. Every view says this. */
#pragma once

#include "report/app/app.h"
#include "report/query/aggregate.h"

/* Adds the facts: files, source, machine, command, outcome, samples, losses, and what events leave
 * out. `result` is any query's over all samples; with NULL, samples are not counted. What CSV has
 * no room for goes to the notes. If --time let nothing through, it sweeps for the times to
 * suggest. */
struct error *provenance_describe(struct app *app, const struct result *result,
				  struct document *document);

/* The source that was so described, for rows that name no event: CSV has no other place for it. */
struct cell provenance_source(const struct document *document);

/* "L1 32 KiB, L2 1 MiB", or NULL if no size is known. */
const char *provenance_caches(const struct machine *machine, struct arena *arena);
/* A sentence on the time that a timer could not sample, or NULL if there is none. */
const char *provenance_unsampled_time(const struct dataset *dataset, struct arena *arena);

/* Sentences for an event none of whose samples has a level. */
const char *provenance_why_no_levels(const struct event *event);
/* Sentences for a trace whose events with a threshold of latency have no samples; or NULL. `result`
 * is any query's over all samples. */
const char *provenance_unmet_threshold(const struct result *result, struct arena *arena);

void provenance_note_losses(const struct app *app);
/* Notes that there is nothing to show, and what the filters need that the samples lack. */
void provenance_note_no_samples(const struct app *app);
/* Notes what the result's keys need and its samples lack, and how to record that. */
void provenance_note_gaps(const struct app *app, const struct result *result);
/* The same for one key. */
void provenance_note_gap(const struct app *app, const struct result *result, const struct key *key);

/* "NAME: 1,234 samples, ...", in the document's arena. */
const char *provenance_event_title(const struct dataset *dataset, const struct event *event,
				   struct tally total, struct document *document);
/* Adds the reasons, if any, not to take the event's shares at face value. */
void provenance_caveats(const struct event *event, struct tally total, struct arena *arena,
			str_vec *out);
/* The same after what the event leaves out, where no facts tell that. */
void provenance_warnings(const struct dataset *dataset, const struct event *event,
			 struct tally total, struct arena *arena, str_vec *out);

/* Adds a remark for each of the span's large rows that has a binary but no function. `sym` and
 * `dso` are the places of those keys in the query. */
void provenance_explain_unnamed(const struct result *result, struct event_span span, size_t sym,
				size_t dso, struct document *document, struct table *table);

/* "cycles", or "modelled cycles". */
const char *latency_unit(const struct event *event);
