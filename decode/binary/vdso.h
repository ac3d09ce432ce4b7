/* The library that the kernel maps into every process. It has no file, so its symbols come from
 * this process's own copy or from a build-ID cache, and only if the build ID is the recorded one.
 * Its own addresses are offsets from its start. */
#pragma once

#include "decode/binary/locate.h"

struct build_id vdso_own_build_id(void);
/* Whether a mapping on the running kernel is the vDSO that this process has too. A kernel has one
 * for each word size. */
bool vdso_is_like_own(const struct mapping *mapping);
bool vdso_is_of_own_kernel(const struct recording *recording);

bool binary_is_vdso(const struct binary *binary);
struct error *vdso_open(const struct wanted *vdso, struct elf_file *file);
/* Gives a loader to the binary of a "[vdso]" mapping. */
void vdso_set_loader(struct binary *binary);
