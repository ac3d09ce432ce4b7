#include "decode/metric/expr.h"

#include <ctype.h>
#include <math.h>

#include "base/text/text.h"

static const struct binary {
	char sign;
	unsigned level;
	enum expr_op op;
} binaries[] = {
	{ '|', 0, EXPR_OR },	   { '^', 1, EXPR_XOR },      { '&', 2, EXPR_AND },
	{ '<', 3, EXPR_LESS },	   { '>', 3, EXPR_GREATER },  { '+', 4, EXPR_ADD },
	{ '-', 4, EXPR_SUBTRACT }, { '*', 5, EXPR_MULTIPLY }, { '/', 5, EXPR_DIVIDE },
	{ '%', 5, EXPR_MODULO },
};

static const struct function {
	const char *name;
	enum expr_op op;
	bool takes_name; /* or else two values */
} functions[] = {
	{ "min", EXPR_MIN, false },
	{ "max", EXPR_MAX, false },
	{ "d_ratio", EXPR_RATIO, false },
	{ "source_count", EXPR_SOURCE_COUNT, true },
	{ "aggr_nr", EXPR_AGGREGATED, true },
	{ "has_event", EXPR_HAS_EVENT, true },
	{ "strcmp_cpuid_str", EXPR_CPUID, true },
};

struct parser {
	const char *text;
	size_t at, taken; /* the next token's start, and the last one's end */
	unsigned depth;
	struct arena *arena;
	expr *steps;
};

struct error *expr_error(const char *text, size_t offset, const char *format, ...)
{
	SCOPED(free_ptr) char *problem = FORMATTED(format);

	const size_t margin = 40;
	size_t from = offset > margin ? offset - margin : 0;
	size_t to = offset + strnlen(text + offset, margin);
	return error_new(ERR_FORMAT, "character %zu of '%s%.*s%s': %s", offset + 1,
			 from ? "..." : "", (int)(to - from), text + from, text[to] ? "..." : "",
			 problem);
}

/* Between an event's two @, a sign needs no backslash. */
static size_t name_length(const char *text)
{
	size_t len = 0;
	for (bool inside = false;;) {
		unsigned char c = text[len];
		inside ^= c == '@';
		if (c == '\\' && text[len + 1] && strchr("-,=", text[len + 1]))
			len += 2;
		else if (c && c < 0x80 && (isalnum(c) || strchr(inside ? "_.:@?-,=" : "_.:@?", c)))
			len++;
		else
			return len;
	}
}

static void advance(struct parser *p, size_t len)
{
	p->taken = p->at + len;
	p->at = p->taken + strspn(p->text + p->taken, " \t\r\n");
}

static bool at_word(const struct parser *p, const char *word)
{
	return name_length(p->text + p->at) == strlen(word) && str_starts(p->text + p->at, word);
}

static struct error *unexpected(const struct parser *p, const char *wanted)
{
	const char *here = p->text + p->at;
	if (!*here)
		return expr_error(p->text, p->at, "the formula ends where it needs %s", wanted);
	size_t len = name_length(here);
	if (len || strchr("|^&<>+-*/%(),# ", *here))
		return expr_error(p->text, p->at, "expected %s, not '%.*s'", wanted,
				  (int)MAX(len, 1), here);
	uint32_t character;
	len = text_decode(here, &character);
	return expr_error(p->text, p->at, "unknown character '%.*s'%s", (int)MAX(len, 1), here,
			  strchr("=!", *here)
				  ? "; the only comparisons are < and >, and an event's "
				    "terms go between two @"
				  : "");
}

static struct error *expect(struct parser *p, char sign)
{
	if (p->text[p->at] != sign)
		return unexpected(p, (char[]){ '\'', sign, '\'', 0 });
	advance(p, 1);
	return NULL;
}

static size_t newest(const struct parser *p)
{
	return p->steps->len - 1;
}

static void emit(struct parser *p, size_t start, struct expr_step step)
{
	step.start = start;
	step.end = p->taken;
	vec_push(p->steps, step);
}

static struct error *take_name(struct parser *p, const char **name)
{
	const char *from = p->text + p->at;
	size_t len = name_length(from);
	if (!len || at_word(p, "if") || at_word(p, "else"))
		return unexpected(p, "a name");
	char *to = arena_alloc(p->arena, len + 1);
	*name = to;
	for (size_t i = 0; i < len; i++)
		if (from[i] != '\\')
			*to++ = from[i] == '@' ? '/' : from[i];
	advance(p, len);
	return NULL;
}

static struct error *parse_choice(struct parser *p);

static struct error *parse_call(struct parser *p, size_t start, const char *name)
{
	const struct function *function = functions;
	while (strcasecmp(function->name, name) != 0)
		if (++function == functions + ARRAY_LEN(functions))
			return expr_error(p->text, start,
					  "unknown function '%s'; there are min, max, d_ratio, "
					  "source_count, aggr_nr, has_event and strcmp_cpuid_str",
					  name);
	struct expr_step step = { .op = function->op };
	advance(p, 1);
	if (function->takes_name)
		TRY(take_name(p, &step.name));
	while (!function->takes_name && step.arity < 2) {
		if (step.arity)
			TRY(expect(p, ','));
		TRY(parse_choice(p));
		step.operands[step.arity++] = newest(p);
	}
	TRY(expect(p, ')'));
	emit(p, start, step);
	return NULL;
}

static struct error *parse_atom(struct parser *p)
{
	size_t start = p->at;
	const char *here = p->text + start;
	if (*here == '(') {
		advance(p, 1);
		TRY(parse_choice(p));
		return expect(p, ')');
	}
	char *end;
	struct expr_step step = { .op = EXPR_NUMBER, .number = strtod(here, &end) };
	size_t digits = end - here;
	/* To strtod(), "+1", "inf" and "0x10" are numbers too. */
	bool decimal =
		(isdigit((uint8_t)*here) || *here == '.') && !str_starts_any_case(here, "0x");
	if (decimal && digits >= name_length(here)) {
		if (!isfinite(step.number))
			return expr_error(p->text, start, "the number is too large");
		advance(p, digits);
	} else if (at_word(p, "NaN")) {
		step.number = NAN;
		advance(p, 3);
	} else if (*here == '#') {
		p->at++;
		step.op = EXPR_PARAMETER;
		TRY(take_name(p, &step.name));
	} else if (name_length(here)) {
		step.op = EXPR_NAME;
		TRY(take_name(p, &step.name));
		if (p->text[p->at] == '(')
			return parse_call(p, start, step.name);
	} else {
		return unexpected(p, "a value");
	}
	emit(p, start, step);
	return NULL;
}

static struct error *parse_signed(struct parser *p)
{
	size_t start = p->at;
	bool negative = false;
	for (; p->text[p->at] == '-'; advance(p, 1))
		negative = !negative;
	TRY(parse_atom(p));
	if (negative)
		emit(p, start,
		     (struct expr_step){
			     .op = EXPR_NEGATE, .arity = 1, .operands = { newest(p) } });
	return NULL;
}

static const struct binary *next_binary(const struct parser *p, unsigned level)
{
	for (size_t i = 0; i < ARRAY_LEN(binaries); i++)
		if (binaries[i].sign == p->text[p->at] && binaries[i].level >= level)
			return &binaries[i];
	return NULL;
}

static struct error *parse_binary(struct parser *p, unsigned level)
{
	size_t start = p->at;
	TRY(parse_signed(p));
	for (const struct binary *binary; (binary = next_binary(p, level));) {
		struct expr_step step = { .op = binary->op, .arity = 2, .operands = { newest(p) } };
		advance(p, 1);
		TRY(parse_binary(p, binary->level + 1));
		step.operands[1] = newest(p);
		emit(p, start, step);
	}
	return NULL;
}

static struct error *parse_choice(struct parser *p)
{
	size_t start = p->at;
	if (p->depth++ > EXPR_MAX_DEPTH)
		return expr_error(p->text, start, "nested more than %d deep", EXPR_MAX_DEPTH);
	TRY(parse_binary(p, 0));
	if (at_word(p, "if")) {
		struct expr_step step = { .op = EXPR_IF, .arity = 3, .operands = { newest(p) } };
		advance(p, 2);
		TRY(parse_binary(p, 0));
		step.operands[1] = newest(p);
		if (!at_word(p, "else"))
			return unexpected(p, "'else'");
		advance(p, 4);
		TRY(parse_choice(p));
		step.operands[2] = newest(p);
		emit(p, start, step);
	}
	p->depth--;
	return NULL;
}

struct error *expr_parse(const char *text, struct arena *arena, expr *out)
{
	*out = (expr){ 0 };
	struct parser p = { .text = text, .arena = arena, .steps = out };
	advance(&p, 0);
	struct error *err = parse_choice(&p);
	if (!err && text[p.at])
		err = unexpected(&p, "an operator");
	if (err)
		vec_deinit(out);
	return err;
}
