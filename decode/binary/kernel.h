/* A trace's kernel and its modules, and where their names come from.
 *
 * The kernel moves at each boot. Its mapping gives the address of one reference symbol, so its own
 * addresses are distances from that, and a module's are distances from its start. A list or a
 * vmlinux is used if it has the recorded build ID, or if the user named it and nothing is against
 * it. */
#pragma once

#include "decode/binary/binary.h"

struct kernel;

/* Also for a trace that has no mapping of the kernel. It lasts as long as the set. */
struct kernel *kernel_create(struct binary_set *set, const struct sideband *sideband);

/* The kernel's own mapping, or NULL. */
const struct mapping *kernel_mapping(const struct kernel *kernel);
/* Adds the binary of a MAPPING_KERNEL. An address less `bias` is the binary's own. */
struct binary *kernel_add(struct kernel *kernel, const struct mapping *mapping, uint64_t *bias);
