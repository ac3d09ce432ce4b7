/* One function's instructions and source lines, each with the samples that fell on it. */
#pragma once

#include "decode/binary/srcfile_text.h"
#include "decode/code/origin.h"
#include "decode/level/data_src.h"
#include "report/query/aggregate.h"

/* Of the samples whose time counts towards the run's. */
struct timing {
	uint64_t samples, time;
	uint64_t kernel;	  /* its part of `time` */
	uint64_t stall, modelled; /* as in a tally */
	uint64_t footprint;	  /* 0 if not known */
};

/* The figures of one event and one kind of access. Each number is NAN if it is not known. */
struct figures {
	size_t event;
	uint64_t op; /* a value of the key `op` */
	struct tally tally;
	double overhead, shares[TIER_UNKNOWN], median, p99;
	struct timing timing;
};

struct srcline_place {
	const char *path; /* NULL if not known */
	uint64_t line;
};

/* An instruction or a source line. Every string may be NULL. */
struct code_row {
	uint64_t vaddr;
	const char *instruction;
	enum address_origin origin;
	struct srcline_place place; /* the innermost */
	struct srcline_place own;   /* in the function itself: for inlined code, the call */
	const char *inlined;	    /* the function that `place` is in, if that is another */
	u64_vec rows;		    /* of the result */
	VEC(struct figures) by_event;
	struct timing timing; /* of all those */
};

typedef VEC(struct code_row) code_rows;

struct annotation {
	struct binary *binary;
	const struct symbol *symbol;
	const char *name;
	/* By address. Without disassembly they are only those that were sampled. */
	code_rows instructions;
	bool disassembled;
	code_rows lines; /* in source order; inlined code counts for the line that calls it */
	struct srcfile_texts texts;
	struct arena arena;
};

/* The query whose result the others take. Its first key is `symoff`. With user_site_key in
 * its place, code counts for the user's line and not for the function's own. */
struct query annotation_query(const struct dataset *dataset);
/* The same result for only some functions, in memory that does not grow with the samples. `all` is
 * that of the query without its facets, and shares stay those of its totals. */
struct error *annotation_details(const struct result *all, const u64_vec *functions,
				 struct result **out);
/* The function of a row, as a value of the key `sym`. */
uint64_t annotation_function(const struct result *result, size_t row);
/* It is 1 for a sample that may have been caused by an earlier instruction. */
extern const struct key skid_key;
/* How many of a row's samples may have been caused by an earlier instruction. */
uint64_t annotation_skid(const struct result *result, size_t row);

/* Appends an instruction with the name of what it refers to. `own` is its function, or NULL. */
void annotation_put_instruction(struct binary *binary, const struct symbol *own,
				const struct disassembly *code, const struct insn *instruction,
				struct buffer *out);
/* Appends the name of an inlined frame's function, which may be NULL, if the source calls it. */
void annotation_put_inlined(const char *function, struct buffer *out);

void annotation_init(struct annotation *annotation, struct dataset *dataset,
		     const struct result *result, uint64_t function);
void annotation_deinit(struct annotation *annotation);

struct table;

/* One of the two tables that people get of a function. */
struct code_listing {
	bool by_line;
	/* Told of each spot with samples, before the table gets its row. */
	void (*note_row)(void *context, struct annotation *annotation, const struct code_row *spot,
			 const struct table *table);
	void *context;
};

/* Adds the functions' tables, and last a legend. With NULL for `listing`, all of `annotate`'s. */
struct app;
struct document;
void view_put_code(const struct app *app, const struct result *result, const u64_vec *functions,
		   const struct code_listing *listing, struct document *document);
