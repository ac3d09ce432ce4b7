/* Where definitions lie: the files that are built in, and those under --catalog.
 *
 * A folder is one CPU model's files, one family of system PMUs', or those for every CPU. A model
 * that is both built in and on disk has two folders of the same name. No JSON is read here. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

#define BUILTIN_ROOT "built-in catalog"
#define CATALOG_PORTABLE BUILTIN_ROOT "/portable"

struct catalog_file {
	const char *path;
	const char *text; /* NULL if it is on disk */
};

/* Made from catalog/ by scripts/embed. A NULL path ends it. */
extern const struct catalog_file builtin_catalog[];

struct catalog_folder {
	const char *model; /* "meteorlake"; NULL if it serves every CPU */
	const char *path;
	const char *arch; /* the directory of the files that ArchStdEvent refers to */
	bool builtin;
};

/* A line of a mapfile.csv. */
struct catalog_row {
	const char *pattern, *model;
};

struct catalog_tree {
	VEC(struct catalog_file) files;
	VEC(struct catalog_folder) folders;
	VEC(struct catalog_row) rows; /* those on disk first */
	const char *only_model;	      /* the one that --catalog names itself, or NULL */
	bool has_common;
	struct arena arena;
};

/* `directory` may be NULL. Deinitialize the tree whether or not this fails. */
struct error *catalog_tree_open(const char *directory, struct catalog_tree *tree);
void catalog_tree_deinit(struct catalog_tree *tree);

bool catalog_folder_holds(const struct catalog_folder *folder, const struct catalog_file *file);
/* Whether the file lies in the directory itself. */
bool catalog_file_is_in(const struct catalog_file *file, const char *directory);
/* Replaces `out`. */
struct error *catalog_file_read(const struct catalog_file *file, struct buffer *out);
