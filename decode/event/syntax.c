#include "decode/event/syntax.h"

#define SPACE " \t\r\n"
/* perf has two more than memrec takes. */
#define ALL_MODIFIERS MODIFIER_LETTERS "Sb"

struct parser {
	const char *text, *at;
	struct arena *arena;
	const char *letters; /* of the modifiers */
};

static struct error *expected(const struct parser *parser, const char *what)
{
	return error_new(ERR_USAGE, "%s: at character %td%s: expected %s", parser->text,
			 parser->at - parser->text + 1, *parser->at ? "" : " (the end)", what);
}

static bool accept(struct parser *parser, char wanted)
{
	parser->at += strspn(parser->at, SPACE);
	if (*parser->at != wanted)
		return false;
	parser->at += wanted != 0;
	return true;
}

static char *take_word(struct parser *parser, const char *ends)
{
	parser->at += strspn(parser->at, SPACE);
	size_t len = MIN(strcspn(parser->at, ends), strcspn(parser->at, SPACE));
	parser->at += len;
	return arena_strndup(parser->arena, parser->at - len, len);
}

static struct error *take_modifiers(struct parser *parser, const char **letters)
{
	bool colon = *parser->at == ':';
	parser->at += colon;
	size_t len = strspn(parser->at, parser->letters);
	*letters = arena_strndup(parser->arena, parser->at, len);
	parser->at += len;
	if ((colon && !len) || (*parser->at && !strchr(",}" SPACE, *parser->at)))
		return expected(parser, "a modifier: " MODIFIER_HELP);
	return NULL;
}

/* Stops after the closing slash. One inside quotes is part of a value. */
static struct error *take_terms(struct parser *parser, const char **terms)
{
	const char *start = parser->at;
	for (bool quoted = false; quoted || *parser->at != '/'; parser->at++) {
		if (!*parser->at)
			return expected(parser, quoted ? "a closing quote" : "'/' after the terms");
		quoted ^= *parser->at == '\'';
	}
	*terms = arena_strndup(parser->arena, start, parser->at++ - start);
	return NULL;
}

/* Vendor names have colons of their own, so only a last part of modifier letters is cut off. */
static const char *cut_modifiers(const struct parser *parser, char *name)
{
	char *colon = strrchr(name, ':');
	if (!colon || colon == name || !colon[1] || colon[1 + strspn(colon + 1, parser->letters)])
		return "";
	*colon = 0;
	return colon + 1;
}

static struct error *take_event(struct parser *parser, bool joins, event_spec_vec *specs)
{
	const char *start = parser->at + strspn(parser->at, SPACE);
	char *name = take_word(parser, ",/{}");
	if (!*name)
		return expected(parser, "the name of an event, such as page-faults");
	struct event_spec spec = { .name = name, .joins = joins };
	if (*parser->at == '/') {
		parser->at++;
		TRY(take_terms(parser, &spec.terms));
		TRY(take_modifiers(parser, &spec.modifiers));
	} else {
		spec.modifiers = cut_modifiers(parser, name);
	}
	spec.text = arena_strndup(parser->arena, start, parser->at - start);
	vec_push(specs, spec);
	return NULL;
}

static struct error *take_group(struct parser *parser, event_spec_vec *specs)
{
	size_t first = specs->len;
	do
		TRY(take_event(parser, specs->len > first, specs));
	while (accept(parser, ','));
	if (!accept(parser, '}'))
		return expected(parser, "',' or '}'");
	const char *letters;
	TRY(take_modifiers(parser, &letters));
	for (size_t i = first; i < specs->len; i++)
		specs->at[i].modifiers =
			arena_printf(parser->arena, "%s%s", specs->at[i].modifiers, letters);
	return NULL;
}

struct error *syntax_parse_events(const char *text, struct arena *arena, event_spec_vec *specs)
{
	struct parser parser = { text, text, arena, MODIFIER_LETTERS };
	do
		TRY(accept(&parser, '{') ? take_group(&parser, specs)
					 : take_event(&parser, false, specs));
	while (accept(&parser, ','));
	return accept(&parser, 0) ? NULL : expected(&parser, "',' between events");
}

/* On a hybrid CPU, perf spells EVENT:u as pmu/EVENT:u/. */
struct event_spec syntax_parse_name(const char *text, struct arena *arena)
{
	char *name = arena_strdup(arena, text);
	struct parser parser = { name, name, arena, ALL_MODIFIERS };
	const char *outer = "";
	for (const char *more; *(more = cut_modifiers(&parser, name));)
		outer = arena_printf(arena, "%s%s", outer, more);
	struct event_spec spec = { .text = name, .name = name, .modifiers = "" };
	SCOPED(vec_release) event_spec_vec specs = { 0 };
	error_free(take_event(&parser, false, &specs));
	if (specs.len && accept(&parser, 0))
		spec = specs.at[0];
	const char *inner = spec.terms ? cut_modifiers(&parser, (char *)spec.terms) : "";
	spec.modifiers = arena_printf(arena, "%s%s%s", outer, inner, spec.modifiers);
	return spec;
}

const char *syntax_find_modifiers(const char *event)
{
	const char *mark = strrchr(event, '/') ?: strrchr(event, ':');
	return mark && !mark[1 + strspn(mark + 1, ":" ALL_MODIFIERS)] ? mark + 1 : NULL;
}

static struct error *take_value(struct parser *parser, const char **value)
{
	if (!accept(parser, '\'')) {
		*value = take_word(parser, ",");
		return **value ? NULL : expected(parser, "a value after '='");
	}
	size_t len = strcspn(parser->at, "'");
	*value = arena_strndup(parser->arena, parser->at, len);
	parser->at += len;
	return accept(parser, '\'') ? NULL : expected(parser, "a closing quote");
}

struct error *syntax_parse_terms(const char *text, struct arena *arena, term_vec *terms)
{
	struct parser parser = { text, text, arena, MODIFIER_LETTERS };
	if (accept(&parser, 0))
		return NULL;
	do {
		struct term term = { .name = take_word(&parser, ",=") };
		if (!*term.name)
			return expected(&parser, "the name of a term");
		if (accept(&parser, '='))
			TRY(take_value(&parser, &term.value));
		vec_push(terms, term);
	} while (accept(&parser, ','));
	return accept(&parser, 0) ? NULL : expected(&parser, "',' between terms");
}
