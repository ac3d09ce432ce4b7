/* The source language of DWARF's entries, with a language's versions as one. */
#pragma once

#include <elfutils/libdw.h>

enum language {
	LANGUAGE_OTHER,
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_FORTRAN,
	LANGUAGE_RUST,
	LANGUAGE_GO
};

/* That of the entry's unit. */
enum language language_of(Dwarf_Die *die);
