#include "fmt/table/rows.h"

#include <pthread.h>

#include "base/hash.h"
#include "base/parallel.h"

enum {
	BLOCK_ROWS = 2048,
	MEASURED_ROWS = 2 * BLOCK_ROWS, /* of more, only the widest are */
	MOST_JOBS = 8,			/* more would only wait for their turn to write */
	MEMO_CELLS = 1 << 13,
	MEMO_BYTES = 1 << 18,
	SHORT_COPY = 32, /* copying this many bytes is faster than copying an exact few */
};

struct drawn {
	uint64_t words[2];
	size_t start;		/* in the memo's text, plus one; 0 if there is no cell here */
	uint32_t len, returned; /* by put_cell() */
};

/* One column's latest cells, by the hash of their words. */
struct memo {
	struct drawn *cells;  /* NULL if the column does without */
	struct drawn *latest; /* sorted rows often repeat the cell above */
	size_t first_word, last_word;
	struct buffer text;
	size_t hits, misses;
	size_t most; /* that put_cell() returned */
};

/* One thread's state, on cache lines of its own. */
struct row_worker {
	struct memo *memos; /* by slot */
	struct buffer scratch, out;
	char gap[64];
};

struct walk {
	const struct table *table;
	const struct row_style *style;
	VEC(struct shown_column) slots;
	size_t rows;
	const uint64_t *chosen; /* which they are, unless they are all */
	struct row_worker workers[MOST_JOBS];

	struct printer *printer; /* NULL when measuring */
	pthread_mutex_t lock;
	pthread_cond_t turned;
	size_t turn; /* the next block to be written */
};

static struct memo *memos_create(const struct walk *walk, bool remembers)
{
	struct memo *memos = xcalloc(walk->slots.len, sizeof(*memos));
	for (size_t slot = 0; remembers && slot < walk->slots.len; slot++) {
		struct word_span span = walk->table->made_from[walk->slots.at[slot].index];
		if (span.count)
			memos[slot] =
				(struct memo){ .cells = xcalloc(MEMO_CELLS, sizeof(struct drawn)),
					       .first_word = span.first,
					       .last_word = span.first + span.count - 1 };
		memos[slot].latest = memos[slot].cells;
	}
	return memos;
}

/* Empties a memo that is full, and drops one that has not paid its way. */
static void memo_review(struct memo *memo)
{
	if (!memo->cells || memo->text.len < MEMO_BYTES)
		return;
	memset(memo->cells, 0, MEMO_CELLS * sizeof(*memo->cells));
	if (memo->hits < memo->misses / 2) {
		free(memo->cells);
		memo->cells = NULL;
	}
	memo->text.len = memo->hits = memo->misses = 0;
}

static size_t draw(const struct walk *walk, struct row_worker *worker, size_t slot, size_t row,
		   struct buffer *out)
{
	const struct shown_column *shown = &walk->slots.at[slot];
	struct cell cell = table_cell(walk->table, row, shown->index, &worker->scratch);
	size_t returned = walk->style->put_cell(walk->style, shown, cell, out);
	worker->memos[slot].most = MAX(worker->memos[slot].most, returned);
	return returned;
}

static inline bool holds(const struct drawn *drawn, uint64_t a, uint64_t b)
{
	return !((drawn->words[0] ^ a) | (drawn->words[1] ^ b)) && drawn->start;
}

static inline __attribute__((always_inline)) const struct drawn *recall(const struct walk *walk,
									struct row_worker *worker,
									size_t slot, size_t row,
									const uint64_t *words)
{
	struct memo *memo = &worker->memos[slot];
	uint64_t a = words[memo->first_word], b = words[memo->last_word];
	if (!holds(memo->latest, a, b))
		memo->latest = &memo->cells[hash_mix(hash_mix(0, a), b) % MEMO_CELLS];
	struct drawn *drawn = memo->latest;
	if (holds(drawn, a, b)) {
		memo->hits++;
		return drawn;
	}
	memo->misses++;
	size_t start = memo->text.len, returned = draw(walk, worker, slot, row, &memo->text);
	*drawn = (struct drawn){ { a, b }, start + 1, memo->text.len - start, returned };
	buffer_reserve(&memo->text, SHORT_COPY);
	return drawn;
}

static inline void copy_cell(const struct memo *memo, const struct drawn *drawn, struct buffer *out)
{
	const uint8_t *text = memo->text.data + drawn->start - 1;
	if (drawn->len <= SHORT_COPY)
		memcpy(buffer_reserve(out, SHORT_COPY), text, SHORT_COPY);
	else
		memcpy(buffer_reserve(out, drawn->len), text, drawn->len);
	out->len += drawn->len;
}

static inline void put_mark(const char *mark, struct buffer *out)
{
	for (; mark && *mark; mark++)
		buffer_putc(out, *mark);
}

/* Where the line would end, now that a cell has been added from `start`. */
static inline size_t line_end(size_t end, size_t start, size_t padding, const struct buffer *out)
{
	return out->len - padding > start ? out->len - padding : end;
}

static void print_row(const struct walk *walk, struct row_worker *worker, size_t row,
		      const uint64_t *words)
{
	struct buffer *out = &worker->out;
	put_mark(row ? walk->style->between : NULL, out);
	put_mark(walk->style->start, out);
	size_t end = out->len;
	for (size_t slot = 0; slot < walk->slots.len; slot++) {
		size_t start = out->len, padding;
		if (words && worker->memos[slot].cells) {
			const struct drawn *drawn = recall(walk, worker, slot, row, words);
			copy_cell(&worker->memos[slot], drawn, out);
			padding = drawn->returned;
		} else {
			padding = draw(walk, worker, slot, row, out);
		}
		end = line_end(end, start, padding, out);
	}
	out->len = end;
	put_mark(walk->style->end, out);
}

static void measure_row(const struct walk *walk, struct row_worker *worker, size_t row,
			const uint64_t *words)
{
	worker->out.len = 0;
	for (size_t slot = 0; slot < walk->slots.len; slot++) {
		if (words && worker->memos[slot].cells)
			recall(walk, worker, slot, row, words);
		else
			draw(walk, worker, slot, row, &worker->out);
	}
}

/* Blocks are handed out in order, so the one whose turn it is never waits. The cause of a
 * failure stays in the printer: the error returned only stops the other threads. */
static struct error *write_in_turn(struct walk *walk, size_t block, const struct buffer *text)
{
	pthread_mutex_lock(&walk->lock);
	while (walk->turn != block)
		pthread_cond_wait(&walk->turned, &walk->lock);
	bool written = printer_put(walk->printer, text);
	walk->turn++;
	pthread_cond_broadcast(&walk->turned);
	pthread_mutex_unlock(&walk->lock);
	return written ? NULL : error_new(ERR_FORMAT, "the printer has the cause");
}

static struct error *walk_block(void *context, size_t index, size_t block)
{
	struct walk *walk = context;
	const struct table *table = walk->table;
	struct row_worker *worker = &walk->workers[index];
	bool remembers = table->row_words && walk->rows > BLOCK_ROWS;
	if (!worker->memos)
		worker->memos = memos_create(walk, remembers);
	for (size_t slot = 0; slot < walk->slots.len; slot++)
		memo_review(&worker->memos[slot]);

	worker->out.len = 0;
	size_t end = MIN((block + 1) * BLOCK_ROWS, walk->rows);
	for (size_t i = block * BLOCK_ROWS; i < end; i++) {
		size_t row = walk->chosen ? walk->chosen[i] : i;
		const uint64_t *words = remembers ? table->row_words(table->context, row) : NULL;
		if (walk->printer)
			print_row(walk, worker, row, words);
		else
			measure_row(walk, worker, row, words);
	}
	return walk->printer ? write_in_turn(walk, block, &worker->out) : NULL;
}

static const char *title_of(const struct table_column *column, const struct row_style *style)
{
	return style->for_people ? column->heading : column->name;
}

static void put_header(const struct walk *walk, size_t *most, struct buffer *out)
{
	const struct row_style *style = walk->style;
	size_t end = out->len;
	vec_for_each(slot, &walk->slots) {
		size_t start = out->len;
		most[slot->index] =
			style->put_cell(style, slot, cell_text(title_of(slot->column, style)), out);
		if (walk->printer)
			end = line_end(end, start, most[slot->index], out);
	}
	out->len = end;
	put_mark(style->end, out);
}

static size_t *walk_table(const struct table *table, const struct row_style *style,
			  struct printer *printer)
{
	SCOPED(u64_vec_deinit) u64_vec widest = { 0 };
	bool has_widest = !printer && table->rows > MEASURED_ROWS && table->widest_rows &&
			  table->widest_rows(table->context, &widest);
	struct walk walk = { .table = table,
			     .style = style,
			     .rows = has_widest ? widest.len : table->rows,
			     .chosen = has_widest ? widest.at : NULL,
			     .printer = printer,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .turned = PTHREAD_COND_INITIALIZER };
	for (size_t i = 0; i < table->columns.len; i++)
		if (title_of(&table->columns.at[i], style))
			vec_push(&walk.slots, (struct shown_column){ &table->columns.at[i], i,
								     !walk.slots.len });
	size_t *most = xcalloc(table->columns.len, sizeof(*most));
	if (style->header)
		put_header(&walk, most, printer ? &printer->text : &walk.workers[0].out);

	size_t jobs = table->jobs ? MIN(table->jobs, MOST_JOBS) : 1;
	error_free(
		parallel_for(jobs, (walk.rows + BLOCK_ROWS - 1) / BLOCK_ROWS, walk_block, &walk));
	for (struct row_worker *worker = walk.workers; worker < walk.workers + jobs; worker++) {
		for (size_t slot = 0; worker->memos && slot < walk.slots.len; slot++) {
			size_t index = walk.slots.at[slot].index;
			most[index] = MAX(most[index], worker->memos[slot].most);
			free(worker->memos[slot].cells);
			buffer_deinit(&worker->memos[slot].text);
		}
		free(worker->memos);
		buffer_deinit(&worker->scratch);
		buffer_deinit(&worker->out);
	}
	vec_deinit(&walk.slots);
	return most;
}

void rows_print(const struct table *table, const struct row_style *style, struct printer *printer)
{
	free(walk_table(table, style, printer));
}

size_t *rows_measure(const struct table *table, const struct row_style *style)
{
	return walk_table(table, style, NULL);
}
