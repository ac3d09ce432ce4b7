/* perf's event syntax, taken apart without asking what the names mean.
 *
 *     list  = (event | "{" event, ... "}" [":" modifiers]), ...
 *     event = name [":" modifiers] | name "/" [term ["=" value], ...] "/" [":"] [modifiers]
 *
 * The name before a slash is a PMU's, or an event's that is given terms. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct term {
	const char *name;
	const char *value; /* NULL without "=" */
};

typedef VEC(struct term) term_vec;

struct event_spec {
	const char *text; /* as it was written */
	const char *name;
	const char *terms;     /* what stands between the slashes, or NULL */
	const char *modifiers; /* its own, then its group's */
	bool joins;	       /* it is in a group with the event before it */
};

typedef VEC(struct event_spec) event_spec_vec;

/* Both append, and put the strings in the arena. */
struct error *syntax_parse_events(const char *text, struct arena *arena, event_spec_vec *specs);
struct error *syntax_parse_terms(const char *text, struct arena *arena, term_vec *terms);
/* For one event's name in a formula or in perf's output, which may have modifiers in more places.
 * What does not parse is a name as a whole, as name= can give any. */
struct event_spec syntax_parse_name(const char *text, struct arena *arena);
/* What follows the colon or slash after which an event takes modifiers; NULL if it has none. */
const char *syntax_find_modifiers(const char *event);

#define MODIFIER_LETTERS "ukhpPGHIDeRW"
#define MODIFIER_HELP \
	"u (user) or k (kernel), p or P (precise), R (retire latency), or one of h G H I D e W"
