/* The library that the kernel maps into every process. It has no file, so its symbols come from
 * this process's own copy or from a build-ID cache, and only if the build ID is the recorded one.
 * Its own addresses are offsets from its start. */
#pragma once

#include "decode/symbol/elf_file.h"
#include "decode/symbol/supplier.h"

struct build_id vdso_own_build_id(void);
/* Whether a mapping on the running kernel is the vDSO that this process has too. A kernel has one
 * for each word size. */
bool vdso_is_like_own(const struct mapping *mapping);

/* Gives a supplier to the binary of a "[vdso]" mapping. */
void vdso_supply(struct supply *supply, struct binary *binary);
