#include "report/calls/style.h"

#include "base/cli/suggest.h"
#include "base/parse.h"

/* Each list is in the order of its enum. */
#define SHAPES "graph,fractal,flat,folded,none"
#define ORDERS "callee,caller"
#define GRAINS "function,address,srcline"
#define VALUES "percent,count,period"
#define ALL_WORDS SHAPES "," ORDERS "," GRAINS "," VALUES
#define RECORDING "fp,dwarf,lbr"

/* The word's place in the list, or -1. */
static int place_in(const char *list, const char *word)
{
	for (int place = 0;; place++) {
		size_t len = strcspn(list, ",");
		if (len == strlen(word) && !strncmp(list, word, len))
			return place;
		if (!list[len])
			return -1;
		list += len + 1;
	}
}

bool is_call_style(const char *text)
{
	SCOPED(free_ptr) char *first = xasprintf("%.*s", (int)strcspn(text, ","), text);
	double number;
	return place_in(ALL_WORDS "," RECORDING ",branch", first) >= 0 ||
	       (*text != '-' && parse_double(first, &number));
}

static struct error *bad_word(const char *word)
{
	if (place_in(RECORDING, word) >= 0)
		return error_new(ERR_USAGE,
				 "-g: '%s' says how to record chains, which is for memrec: "
				 "memrep needs only -g",
				 word);
	if (str_eq(word, "branch"))
		return error_new(ERR_USAGE, "-g: branch records are not read: leave out 'branch'");
	SCOPED(words_deinit) struct words valid = { 0 };
	words_add_split(&valid, ALL_WORDS, ",");
	return error_new(
		ERR_USAGE,
		"-g: unknown word '%s'%s; valid are a threshold of 0 to 100 percent, then the "
		"most branches to show, and: %s",
		word, suggest_word(word, &valid), words_join(&valid));
}

struct error *call_style_parse(const char *text, void *field)
{
	struct call_style *style = field;
	style->shown = style->given = true;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(text, ",", &arena, &words);
	size_t numbers = 0;
	vec_for_each(word, &words) {
		if (str_eq(*word, "none"))
			style->shown = false;
		else if (place_in(SHAPES, *word) >= 0)
			style->shape = place_in(SHAPES, *word);
		else if (place_in(ORDERS, *word) >= 0)
			style->order = ORDER_CALLEE + place_in(ORDERS, *word);
		else if (place_in(GRAINS, *word) >= 0)
			style->grain = place_in(GRAINS, *word);
		else if (place_in(VALUES, *word) >= 0)
			style->with_period = str_eq(*word, "period");
		else if (numbers++ ? numbers > 2 || !parse_u64(*word, &style->most)
				   : !parse_double(*word, &style->threshold) ||
					     style->threshold < 0 || style->threshold > 100)
			return bad_word(*word);
	}
	style->has_threshold |= numbers > 0;
	return NULL;
}
