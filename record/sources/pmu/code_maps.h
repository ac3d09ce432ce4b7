/* The code that each living process has mapped, as of a time that only moves forward.
 *
 * Changes come from several rings, in no order, and wait until that time passes them. Unlike a
 * timeline this keeps no history, so its size follows what is alive and not what has been. */
#pragma once

#include "decode/process/code_place.h"

struct code_maps;

/* Borrows the set, and adds to it what is mapped. */
struct code_maps *code_maps_create(struct binary_set *set);
void code_maps_destroy(struct code_maps *maps);

void code_maps_add_mapping(struct code_maps *maps, const struct mapping *mapping);
void code_maps_add_task(struct code_maps *maps, const struct task *task);
/* The time of the latest change that has been added. */
uint64_t code_maps_latest(const struct code_maps *maps);
/* Applies the changes up to that time. */
void code_maps_advance(struct code_maps *maps, uint64_t time);

struct code_place code_maps_find(const struct code_maps *maps, uint64_t pid, uint64_t ip);
/* Appends the processes that are alive. */
void code_maps_list(const struct code_maps *maps, u64_vec *pids);
