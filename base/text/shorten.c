#include "base/text/shorten.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text/text.h"

enum { ELLIPSIS_WIDTH = 3, DEEPEST = 12, MOST_KEPT = 3, LEAST_WIDTH = 8 };

/* What becomes of a byte. Each run of elided ones is drawn as "...". */
enum fate { SHOWN, KEPT, ELIDED, DROPPED };

/* In the order in which they are made. Inside brackets, all three kinds come before those of the
 * brackets around. */
enum cut_kind {
	CUT_LATER_ARGUMENTS,
	CUT_INNER_SCOPE,
	CUT_ARGUMENTS,
	CUT_KEYWORD,
	CUT_SITE_FUNCTION,
	CUT_NAMESPACE,
	CUT_ITEMS, /* of a chain or a list */
	CUT_MEMBERS,
	CUT_CLASS_END,
	CUT_CLASS,
	CUT_SITE_FILE,
	CUT_BRACKETS, /* with all that the others left of what they took */
	CUT_SITE,
};

struct span {
	size_t start, end;
};

struct cut {
	enum cut_kind kind;
	size_t depth; /* of brackets, for the first three kinds; else 0 */
	struct span span;
};

/* Where a name differs from those that it would look like. */
struct differences {
	size_t at[MOST_KEPT], len;
};

struct name {
	const char *text;
	size_t len, width;
	size_t tail;		 /* the items from here on have been cut */
	uint8_t *fates, *widths; /* by byte; a character's width is at its first */
	VEC(struct cut) cuts;
	size_t second_item; /* where it starts; 0 until a chain or a list has one */
};

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

static size_t character_start(const struct name *name, size_t at)
{
	while (at && (name->text[at] & 0xc0) == 0x80 && !name->widths[at])
		at--;
	return at;
}

static size_t character_end(const struct name *name, size_t at)
{
	while ((name->text[++at] & 0xc0) == 0x80 && !name->widths[at])
		;
	return at;
}

static void add_cut(struct name *name, enum cut_kind kind, size_t depth, size_t start, size_t end)
{
	if (start < end)
		vec_push(&name->cuts, (struct cut){ kind, depth, { start, end } });
}

/* The text between two brackets, or all of it, as far as it has been read. */
struct level {
	char closer;
	bool is_list; /* of arguments; and not a site, or Rust's "<T as Trait>" */
	size_t depth; /* in lists */
	size_t start, comma, last_comma, colon, dot;
	size_t path, scope; /* where the present a::b::c begins, and its last "::"; or 0 */
};

static void close_level(struct name *name, const struct level *level, size_t end)
{
	if (level->is_list) {
		if (level->comma)
			add_cut(name, CUT_LATER_ARGUMENTS, level->depth, level->comma + 2, end);
		add_cut(name, CUT_ARGUMENTS, level->depth, level->start, end);
		if (level->depth == 1 && level->start < end)
			add_cut(name, CUT_BRACKETS, 0, level->start - 1, end + 1);
	} else if (level->closer == ')' && level->colon > level->last_comma && !level->depth &&
		   level->start > 2) {
		size_t file = level->last_comma ? level->last_comma + 2 : level->start;
		add_cut(name, CUT_SITE_FUNCTION, 0, level->start, file);
		add_cut(name, CUT_SITE_FILE, 0, file, level->colon);
		if (strspn(name->text, " ") < level->start - 1)
			add_cut(name, CUT_SITE, 0, level->start - 2, end + 1);
	}
}

/* A closure has no name but its function's. */
static bool is_nameless(const char *text)
{
	return *text == '{' || *text == '<' || str_starts(text, "operator()") ||
	       str_starts(text, "$_");
}

static void pass_scope(struct name *name, struct level *level, size_t at)
{
	if (is_nameless(name->text + at + 2))
		return;
	if (level->depth) {
		add_cut(name, CUT_INNER_SCOPE, level->depth, level->path, at + 2);
	} else if (level->closer) {
		add_cut(name, CUT_NAMESPACE, 0, level->path, at); /* of a type or a trait */
	} else {
		add_cut(name, CUT_NAMESPACE, 0, level->path, level->scope);
		add_cut(name, CUT_CLASS_END, 0,
			character_start(name, MIN((level->scope ?: level->path) + LEAST_WIDTH, at)),
			at);
		add_cut(name, CUT_CLASS, 0, level->path, at + 2);
	}
	level->scope = at;
}

static void pass_separator(struct name *name, struct span separator)
{
	add_cut(name, CUT_ITEMS, 0, separator.end, name->len);
	if (!name->second_item)
		add_cut(name, CUT_ITEMS, 0, separator.start, name->len);
	name->second_item = name->second_item ?: separator.end;
}

/* Callers matter less the further out they are. But a chain of inlined calls, whose frames have
 * lines, ends in the user's code. */
static void pass_arrow(struct name *name, size_t at)
{
	size_t next = MIN(at + strlen("<- "), name->len);
	if (name->text[name->len - 1] != ')' ||
	    !isdigit((unsigned char)name->text[name->len - 2])) {
		pass_separator(name, (struct span){ at - 1, next });
		return;
	}
	name->second_item = name->second_item ?: next;
	add_cut(name, CUT_ITEMS, 0, name->second_item, at - 1);
	add_cut(name, CUT_ITEMS, 0, 0, at - 1);
}

/* The length of what only looks like brackets, or 0. */
static size_t plain_length(const char *text)
{
	static const char keyword[] = "operator", anonymous[] = "(anonymous namespace)";
	if (*text == 'o' && str_starts(text, keyword)) {
		const char *sign = text + strlen(keyword);
		return strlen(keyword) +
		       (*sign == '<' || *sign == '>' ? MIN(strspn(sign, "<>="), 3) : 0);
	}
	if (*text == '(' && str_starts(text, anonymous))
		return strlen(anonymous);
	return *text == '-' && text[1] == '>' ? 2 : 0;
}

static void find_cuts(struct name *name)
{
	enum { MOST_PARTS = 256 }; /* scopes and frames, each of whose cuts takes in the last */
	const char *text = name->text;
	struct level levels[DEEPEST] = { 0 }, *level = levels;
	for (size_t at = 0, deeper = 0, parts = 0; at < name->len; at++) {
		char c = text[at], before = at ? text[at - 1] : ' ';
		size_t plain = plain_length(text + at);
		if (plain) {
			at += plain - 1;
		} else if (c == '<' && at && before == ' ' && text[at + 1] == '-') {
			if (level == levels && parts++ < MOST_PARTS)
				pass_arrow(name, at);
		} else if ((c == '<' || c == '(') && level == levels + DEEPEST - 1) {
			deeper++;
		} else if (deeper) {
			deeper -= c == '>' || c == ')';
		} else if (c == '<' || c == '(') {
			bool is_list = !strchr(" <(,", before);
			level[1] = (struct level){ c == '<' ? '>' : ')', is_list,
						   level->depth + is_list, at + 1, .path = at + 1 };
			level++;
		} else if (c == level->closer) {
			close_level(name, level--, at);
		} else if (c == ':' && text[at + 1] == ':') {
			if (level->depth ? at - level->path < MOST_PARTS : parts++ < MOST_PARTS)
				pass_scope(name, level, at);
			at++;
		} else if (c == ':' && isdigit((unsigned char)text[at + 1])) {
			level->colon = at;
		} else if (c == '.' && level == levels && is_word(before) &&
			   isalpha((unsigned char)text[at + 1])) {
			if (level->dot && parts++ < MOST_PARTS)
				add_cut(name, CUT_MEMBERS, 0, level->dot, at + 1);
			level->dot = level->dot ?: at;
		} else if (c == ' ') {
			size_t word = level->path;
			if (str_starts(text + word, "struct ") || str_starts(text + word, "class "))
				add_cut(name, CUT_KEYWORD, 0, word, at + 1);
			if (before == ',') {
				if (level == levels && parts++ < MOST_PARTS)
					pass_separator(name, (struct span){ at - 1, at + 1 });
				level->last_comma = at - 1;
				level->comma = level->comma ?: at - 1;
			}
			level->path = at + 1;
			level->scope = level->dot = 0;
		}
	}
}

/* Among equals the rightmost goes first, but a path loses its scopes from the left. */
static int compare_cuts(const void *left, const void *right)
{
	const struct cut *a = left, *b = right;
	return COMPARE(b->depth, a->depth)
		       ?: COMPARE(a->kind, b->kind)
		       ?: COMPARE(b->span.start, a->span.start)
				  ?: COMPARE(a->span.end, b->span.end);
}

static bool begins_ellipsis(const struct name *name, size_t at)
{
	return name->fates[at] == ELIDED && (!at || name->fates[at - 1] != ELIDED);
}

/* With the byte after it, whose ellipsis depends on the span. */
static size_t width_around(const struct name *name, struct span span)
{
	size_t width = 0;
	for (size_t at = span.start; at < MIN(span.end + 1, name->len); at++)
		width += name->fates[at] < ELIDED    ? name->widths[at]
			 : begins_ellipsis(name, at) ? ELLIPSIS_WIDTH
						     : 0;
	return width;
}

static void set_fate(struct name *name, struct span span, enum fate fate)
{
	name->width -= width_around(name, span);
	for (size_t at = span.start; at < span.end; at++)
		if (name->fates[at] != KEPT)
			name->fates[at] = fate;
	name->width += width_around(name, span);
}

/* A file or a class loses no more than it must. A cut that gains nothing, as in "<int>", is undone.
 */
static void make_cut(struct name *name, struct cut cut, size_t width)
{
	bool is_tail = cut.kind == CUT_ITEMS && cut.span.end == name->len;
	struct span span = { cut.span.start, is_tail ? name->tail : cut.span.end };
	if (cut.kind == CUT_SITE && memchr(name->fates + span.start, KEPT, span.end - span.start))
		return;
	size_t len = span.end - span.start, before = name->width;
	SCOPED(free_ptr) uint8_t *fates = memcpy(xmalloc(len), name->fates + span.start, len);
	bool is_silent = cut.kind == CUT_KEYWORD || cut.kind == CUT_SITE_FUNCTION ||
			 cut.kind >= CUT_BRACKETS;
	if (cut.kind == CUT_SITE_FILE || cut.kind == CUT_CLASS_END) {
		for (size_t end = span.end; end > span.start && name->width > width;) {
			size_t start = MAX(character_start(name, end - 1), span.start);
			set_fate(name, (struct span){ start, end }, ELIDED);
			end = start;
		}
	} else {
		set_fate(name, span, is_silent && !memchr(fates, KEPT, len) ? DROPPED : ELIDED);
	}
	if (name->width >= before) {
		memcpy(name->fates + span.start, fates, len);
		name->width = before;
	} else if (is_tail) {
		name->tail = span.start;
	}
}

/* The last resort. The ellipsis of a lost class makes way, as the name is true without it. */
static void cut_middle(struct name *name, size_t width)
{
	struct span head = { 0, 0 };
	while (head.end < name->len && name->fates[head.end] >= ELIDED)
		head.end++;
	if (head.end && name->text[head.end - 1] == ':')
		set_fate(name, head, DROPPED);
	size_t start = 0;
	for (size_t left = 0; start < name->len && left < name->width / 2; start++)
		left += name->fates[start] < ELIDED ? name->widths[start]
						    : ELLIPSIS_WIDTH * begins_ellipsis(name, start);
	size_t end = start = character_start(name, start);
	for (ptrdiff_t lead = 0; name->width > width && (start > head.end || end < name->len);) {
		bool goes_right = end < name->len && (lead <= 0 || start <= head.end);
		struct span next = { end, end };
		if (goes_right)
			end = next.end = character_end(name, end);
		else
			next = (struct span){ character_start(name, start - 1), start };
		start = MIN(start, next.start);
		if (name->fates[next.start] == SHOWN)
			lead += goes_right ? 1 : -1;
		set_fate(name, next, ELIDED);
	}
}

/* The word at that place, or as much of it as `most` allows. */
static void keep_word(struct name *name, size_t at, size_t most)
{
	at = MIN(at, name->len - 1);
	size_t start = at, end = at + 1;
	while (start && is_word(name->text[start - 1]) && end - start < most)
		start--;
	while (is_word(name->text[end]) && is_word(name->text[at]) && end - start < most)
		end++;
	start = character_start(name, start);
	memset(name->fates + start, KEPT, character_end(name, end - 1) - start);
}

static size_t shorten(struct buffer *out, const char *text, size_t width,
		      const struct differences *differences)
{
	size_t start = out->len, whole = text_put_printable(out, text);
	if (whole <= width)
		return whole;
	out->len = start;
	if (width < LEAST_WIDTH)
		return text_put_shortened(out, text, width);

	struct name name = { text, strlen(text), .width = whole };
	SCOPED(free_ptr) uint8_t *bytes = xcalloc(2, name.len + 1);
	name.tail = name.len;
	name.fates = bytes;
	name.widths = bytes + name.len + 1;
	for (const char *at = text; *at;) {
		size_t index = at - text;
		name.widths[index] = text_take_character(&at, NULL);
	}
	for (size_t i = 0; i < differences->len; i++)
		keep_word(&name, differences->at[i], MAX(width / 3 / differences->len, 2));
	find_cuts(&name);
	vec_sort(&name.cuts, compare_cuts);
	for (size_t i = 0; i < name.cuts.len && name.width > width; i++)
		make_cut(&name, name.cuts.at[i], width);
	vec_deinit(&name.cuts);
	if (name.width > width)
		cut_middle(&name, width);

	SCOPED(buffer_deinit) struct buffer left = { 0 };
	for (size_t at = 0; at < name.len; at++) {
		if (name.fates[at] < ELIDED)
			buffer_putc(&left, text[at]);
		else if (begins_ellipsis(&name, at))
			buffer_puts(&left, "...");
	}
	return text_put_shortened(out, buffer_str(&left), width);
}

size_t shorten_name(struct buffer *out, const char *name, size_t width)
{
	return shorten(out, name, width, &(struct differences){ 0 });
}

void short_names_deinit(struct short_names *names)
{
	strset_deinit(&names->whole);
	vec_deinit(&names->shown);
	arena_deinit(&names->arena);
}

void short_names_add(struct short_names *names, const char *name)
{
	strset_add(&names->whole, name);
}

struct entry {
	size_t id;
	const char *whole, *shown;
	bool fits;
	struct differences differences;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return strcmp(a->shown, b->shown) ?: strcmp(a->whole, b->whole);
}

/* Where `entry` begins to differ from a neighbour that looks like it, plus one; or 0. */
static size_t difference(const struct entry *entry, const struct entry *other)
{
	size_t at = 0;
	if (!str_eq(entry->shown, other->shown))
		return 0;
	while (entry->whole[at] == other->whole[at])
		at++;
	return at + 1;
}

/* `number` follows the name, unless it is 0. */
static const char *spell(struct short_names *names, const struct entry *entry, size_t number)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	char mark[24] = "";
	size_t len = number ? snprintf(mark, sizeof(mark), "~%zu", number) : 0;
	shorten(&text, entry->whole, names->width - MIN(len, names->width),
		number ? &(struct differences){ 0 } : &entry->differences);
	buffer_puts(&text, mark);
	return arena_strdup(&names->arena, buffer_str(&text));
}

void short_names_settle(struct short_names *names)
{
	SCOPED(vec_release) VEC(struct entry) entries = { 0 };
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_for_each(whole, &names->whole.strings) {
		text.len = 0;
		struct entry entry = { entries.len, *whole,
				       .fits = text_put_printable(&text, *whole) <= names->width };
		entry.shown = spell(names, &entry, 0);
		vec_push(&entries, entry);
		vec_push(&names->shown, entry.shown);
	}
	bool alike = true;
	for (size_t round = 0, numbered = 0; alike && round <= MOST_KEPT; round++) {
		vec_sort(&entries, compare_entries);
		alike = false;
		vec_for_each(entry, &entries) {
			size_t above = entry == entries.at ? 0 : difference(entry, entry - 1);
			size_t below =
				entry == vec_last(&entries) ? 0 : difference(entry, entry + 1);
			if (entry->fits || !(above || below))
				continue;
			alike = true;
			if (round < MOST_KEPT)
				entry->differences.at[entry->differences.len++] =
					MAX(above, below) - 1;
			names->shown.at[entry->id] =
				spell(names, entry, round < MOST_KEPT ? 0 : ++numbered);
		}
		vec_for_each(entry, &entries)
			entry->shown = names->shown.at[entry->id];
	}
}

size_t short_names_put(const struct short_names *names, const char *name, struct buffer *out)
{
	size_t id = strset_find(&names->whole, name);
	return id < names->shown.len ? text_put_printable(out, names->shown.at[id])
				     : shorten_name(out, name, names->width);
}
