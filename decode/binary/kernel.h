/* A trace's kernel and its modules, and where their names come from.
 *
 * The kernel moves at each boot. Its mapping gives the address of one reference symbol, so its own
 * addresses are distances from that, and a module's are distances from its start. A list or a
 * vmlinux is used if it has the recorded build ID, or if the user named it and nothing is against
 * it. */
#pragma once

#include "decode/binary/symbol_loader.h"

struct kernel;

/* Also for a trace that has no mapping of the kernel. */
struct kernel *kernel_create(struct loader_context *trace);
/* Loaders keep it alive for as long as they need it. */
void kernel_release(struct kernel *kernel);

/* The kernel's own mapping, or NULL. */
const struct mapping *kernel_mapping(const struct kernel *kernel);
/* Adds the binary of a MAPPING_KERNEL. An address less `bias` is the binary's own. */
struct binary *kernel_add(struct kernel *kernel, struct loader_context *trace,
			  const struct mapping *mapping, uint64_t *bias);
