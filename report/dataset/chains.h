/* Call chains, each kept once, as numbers.
 *
 * A frame is the ID of a site, and a chain the ID of a sequence of frames, outermost first. Chains
 * form a tree whose nodes hold a run of frames each, so those that begin alike share their
 * beginning, and those that do not cost little more than four bytes a frame.
 *
 * Any thread may call these. IDs depend on how threads ran, so never order by them. */
#pragma once

#include "decode/process/site.h"

enum { CHAIN_EMPTY };

typedef VEC(uint32_t) frame_vec;

struct chains *chains_create(void);
void chains_destroy(struct chains *chains);

/* Frames are numbered from 0, without gaps. */
uint32_t chains_frame(struct chains *chains, struct site site);
struct site chains_site(struct chains *chains, uint32_t frame);

/* The frames may be any numbers, such as the IDs of names. */
uint32_t chains_add(struct chains *chains, const uint32_t *frames, size_t depth);
size_t chains_depth(struct chains *chains, uint32_t chain);
/* Replaces `frames` with the chain's. */
void chains_get(struct chains *chains, uint32_t chain, frame_vec *frames);
/* One of them. `hint` starts as 0, and makes the next call for the same chain faster. */
uint32_t chains_at(struct chains *chains, uint32_t chain, size_t index, uint32_t *hint);
