/* Whether the window is open: the part of a run that is recorded.
 *
 * There is one for the whole command, and the latest request wins, whoever made it. It is a single
 * word, so that the simulator's processes can share it with memrec and change it without waiting.
 * It also logs when it was open. Uses no libc. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum window_request {
	/* The program's. */
	WINDOW_START,
	WINDOW_STOP,
	WINDOW_TOGGLE, /* callgrind's second switch */
	WINDOW_ZERO,   /* forget what has been recorded */
	/* From outside. */
	WINDOW_ENABLE,
	WINDOW_DISABLE,
	WINDOW_DELAY_ENDS,
	WINDOW_END, /* it never opens again */
};

enum window_flag {
	WINDOW_WANTED = 1 << 0,
	WINDOW_DELAYED = 1 << 1,
	WINDOW_OVER = 1 << 2,
	/* It is wanted only because nobody has spoken. A program that then says START means that
	 * its region begins there, so what came before is discarded. */
	WINDOW_BY_DEFAULT = 1 << 3,
	WINDOW_STOPPED = 1 << 4, /* STOP came after any START */
	WINDOW_TOGGLED = 1 << 5,
	WINDOW_TOGGLED_OFF = 1 << 6,
	WINDOW_BY_PROGRAM = 1 << 7,
	WINDOW_FROM_OUTSIDE = 1 << 8,
};

union window_word {
	struct {
		uint16_t flags;
		uint16_t epoch; /* counts the discards, and wraps */
		uint32_t openings;
	};
	uint64_t all;
};

enum { WINDOW_SPANS = 256 };

/* The times are CLOCK_MONOTONIC, and since the latest discard. */
struct window_state {
	_Atomic uint64_t word;
	_Atomic uint64_t length; /* the sum of the ends less that of the starts */
	struct {
		_Atomic uint64_t start, end;
	} spans[WINDOW_SPANS]; /* the last covers all later ones too */
};

static inline union window_word window_state_read(struct window_state *state)
{
	return (union window_word){ .all = state->word };
}

static inline bool window_word_is_open(union window_word word)
{
	return (word.flags & (WINDOW_WANTED | WINDOW_DELAYED | WINDOW_OVER)) == WINDOW_WANTED;
}

/* `delay_ms` is -D's. */
static inline void window_state_init(struct window_state *state, int64_t delay_ms, uint64_t now)
{
	union window_word word = { .flags = delay_ms < 0 ? 0 : WINDOW_WANTED | WINDOW_BY_DEFAULT };
	word.flags |= delay_ms > 0 ? WINDOW_DELAYED | WINDOW_FROM_OUTSIDE : 0;
	word.openings = !delay_ms;
	state->spans[0].start = delay_ms ? 0 : now;
	state->length = delay_ms ? 0 : -now;
	state->word = word.all;
}

static inline unsigned window_flags_after(unsigned flags, enum window_request request)
{
	unsigned asked = flags & ~(WINDOW_BY_DEFAULT | WINDOW_WANTED);
	switch (request) {
	case WINDOW_START:
		asked &= ~WINDOW_STOPPED;
		break;
	case WINDOW_STOP:
		asked |= WINDOW_STOPPED;
		break;
	case WINDOW_TOGGLE:
		asked = asked & WINDOW_TOGGLED ? asked ^ WINDOW_TOGGLED_OFF
					       : asked | WINDOW_TOGGLED;
		break;
	case WINDOW_ZERO:
		return flags | WINDOW_BY_PROGRAM;
	case WINDOW_ENABLE:
		return (asked & ~WINDOW_DELAYED) | WINDOW_WANTED | WINDOW_FROM_OUTSIDE;
	case WINDOW_DISABLE:
		return asked | WINDOW_FROM_OUTSIDE;
	case WINDOW_DELAY_ENDS:
		return flags & ~WINDOW_DELAYED;
	case WINDOW_END:
		return flags | WINDOW_OVER | WINDOW_FROM_OUTSIDE;
	}
	return asked | WINDOW_BY_PROGRAM |
	       (asked & (WINDOW_STOPPED | WINDOW_TOGGLED_OFF) ? 0 : WINDOW_WANTED);
}

/* A first toggle is taken to switch on, as with callgrind's --collect-atstart=no. */
static inline bool window_request_discards(unsigned flags, enum window_request request)
{
	return request == WINDOW_ZERO || (request == WINDOW_START && flags & WINDOW_BY_DEFAULT) ||
	       (request == WINDOW_TOGGLE && !(flags & WINDOW_TOGGLED) && flags & WINDOW_WANTED);
}

static inline void window_state_ask(struct window_state *state, enum window_request request,
				    uint64_t now)
{
	union window_word old = window_state_read(state), next;
	bool discards, opens;
	do {
		if (old.flags & WINDOW_OVER)
			return;
		next = old;
		next.flags = window_flags_after(old.flags, request);
		discards = old.openings && window_request_discards(old.flags, request);
		opens = window_word_is_open(next) && (discards || !window_word_is_open(old));
		next.epoch += discards;
		next.openings = (discards ? 0 : old.openings) + opens;
	} while (!atomic_compare_exchange_weak(&state->word, &old.all, next.all));

	if (discards)
		state->length = 0;
	if (opens) {
		state->length -= now;
		if (next.openings - 1 < WINDOW_SPANS)
			state->spans[next.openings - 1].start = now;
	} else if (next.openings && window_word_is_open(old) && !window_word_is_open(next)) {
		state->length += now;
		state->spans[(next.openings < WINDOW_SPANS ? next.openings : WINDOW_SPANS) - 1]
			.end = now;
	}
}
