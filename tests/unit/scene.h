/* A side-band written by hand, and what resolves addresses in it. */
#pragma once

#include "decode/process/site.h"

struct scene {
	struct sideband sideband;
	struct binary_search search;
	struct notes notes;
	size_t notes_expected;
	struct binary_set *set;
	struct timeline *timeline;
	struct resolver *resolver;
	char text[512];
};

#define SCENE SCOPED(scene_deinit) struct scene

/* These return the new row, which lasts until the next. */
struct mapping *scene_map(struct scene *scene, uint64_t time, uint64_t pid, uint64_t start,
			  uint64_t size, const char *path);
struct task *scene_task(struct scene *scene, uint64_t time, enum task_change change, uint64_t pid,
			uint64_t parent_pid, const char *comm);

/* Call it once all rows are there. */
void scene_start(struct scene *scene);
void scene_deinit(struct scene *scene);

struct site scene_data_site(struct scene *scene, uint64_t pid, uint64_t time, uint64_t addr);
/* "BINARY", "BINARY:SYMBOL+OFFSET" or "nowhere". The text lasts until the next call. */
const char *scene_describe(struct scene *scene, struct site site);
const char *scene_code(struct scene *scene, uint64_t pid, uint64_t time, uint64_t ip);
const char *scene_data(struct scene *scene, uint64_t pid, uint64_t time, uint64_t addr);
