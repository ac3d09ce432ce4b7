/* Some drivers write data_src words that, taken at face value, say something else than what the CPU
 * found. This turns them into words that say it plainly. The trace keeps the raw ones. */
#pragma once

#include "decode/arch/arch.h"
#include "decode/level/data_src.h"

enum dialect {
	DIALECT_COMMON,	     /* for the words that only one driver writes, whoever recorded them */
	DIALECT_ATOM_STORES, /* which say LOAD before Linux 6.12.122 and 7.3 */
	DIALECT_IBS,
	DIALECT_IBS_L2_UNSURE, /* with AMD's erratum 1293, or on a CPU that is not known */
	DIALECT_POWER7,	       /* see power7.h */
};

#define LEVEL_COLUMNS (BIT(COL_DATA_SRC) | BIT(COL_MMCRA))

/* Gives a word for every row. Of the rows that it appends to `no_miss`, the CPU only says that they
 * did not miss L1. Their instruction tells the rest, through data_src_without_miss(). */
void dialect_translate(enum dialect dialect, const struct batch *batch, uint64_t *plain,
		       u64_vec *no_miss);
uint64_t data_src_without_miss(enum access_kind kind);
enum contention dialect_contention(enum dialect dialect, unsigned capabilities, uint64_t plain);
