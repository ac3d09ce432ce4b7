/* What memrec and its Valgrind tool say to each other. Both come from one build and run on one
 * machine, so these are plain structs of 64-bit words. Uses no libc.
 *
 * The settings go on the tool's command line. Everything else comes back over one SOCK_SEQPACKET
 * socket, which every process inherits and which keeps their packets apart. A packet is WIRE_MAGIC
 * and then records; a packet without the magic is text from Valgrind's log.
 *
 * A packet that ends with a mapping of code may bring a socket. memrec writes a struct watch to it
 * for each function to watch in that file, and closes it. */
#pragma once

#include "record/core/window_state.h"
#include "record/sources/heap/event.h"
#include "record/sources/sim/model/model.h"

#define WIRE_MAGIC UINT64_C(0x00016d6973ff6d00)
enum { WIRE_PACKET_SIZE = 32 << 10 };
/* Of a file of zeros that every process inherits too. After its head, it is the tool's affair. */
enum { WIRE_TABLE_SIZE = 8 << 20 };

struct wire_table_head {
	struct window_state window;
	/* A native run cannot hear its requests, and a second run must be of the same work. */
	_Atomic bool ignores_callgrind, has_ignored_callgrind;
};

/* Followed by the words of struct wire_settings in hex, each ended by a comma. */
#define WIRE_SETTINGS_OPTION "--settings="

/* Followed by the name that the program was started under, which Valgrind replaces by its path. */
#define WIRE_ARGV0_OPTION "--argv0="
/* Valgrind's own option. Without it, no main stack grows past 16 MiB. */
#define WIRE_STACK_OPTION "--main-stacksize="

/* In the log, before the tool gives up. */
#define WIRE_NO_MEMORY_SIGN "no memory for a table of the cache model"
#define WIRE_NO_ROOM_SIGN "no room to load"
#define WIRE_OCCUPIED_SIGN "no room for MAP_FIXED of"
#define WIRE_NO_SEGMENTS_SIGN "no room in the table of mappings"
/* In the log of a process that runs on without a seat. */
#define WIRE_NO_SEAT_SIGN "no seat in the table"

/* Valgrind sets the stack's addresses aside at the start, so it cannot be unlimited. */
static inline uint64_t wire_stack_size(uint64_t limit)
{
	const uint64_t least = 1 << 20, most = 1 << 30;
	return limit < least ? least : limit < most ? limit : most;
}

struct wire_settings {
	uint64_t magic;
	uint64_t socket, table; /* descriptors */
	uint64_t seat;		/* the process's in the table, plus 1; 0 before it has one */
	uint64_t seed;
	uint64_t call_chains;
	uint64_t heap;		   /* the allocation shim is preloaded */
	uint64_t periods[SIM_OPS]; /* 0: simulated but not sampled */
	uint64_t starts_densely;   /* in a window, whatever the periods */
	uint64_t min_latency;	   /* faster loads are not sampled */
	struct sim_geometry geometry;
};

enum { WIRE_SETTINGS_WORDS = sizeof(struct wire_settings) / sizeof(uint64_t) };

union wire_settings_words {
	struct wire_settings settings;
	uint64_t words[WIRE_SETTINGS_WORDS];
};

enum wire_kind {
	WIRE_SAMPLE,	  /* struct wire_chained_sample */
	WIRE_UNSAMPLED,	  /* struct wire_unsampled */
	WIRE_MAPPING,	  /* struct wire_mapping, and the path */
	WIRE_EXEC,	  /* the name */
	WIRE_NAME,	  /* the name */
	WIRE_FORK,	  /* struct wire_fork, and the name */
	WIRE_EXIT,	  /* of a thread */
	WIRE_END,	  /* the process has sent everything */
	WIRE_HEAP,	  /* struct heap_event */
	WIRE_TOTAL,	  /* struct wire_total */
	WIRE_BEFORE_EXEC, /* it has sent everything so far, and tries to execute a program */
	WIRE_HIDDEN_TIME, /* a word: the ns that went to accesses of a kind that is not sampled */
	WIRE_FAILED,	  /* Valgrind is giving up on the process; the program's name */
	WIRE_SETTLED, /* a word: whether it has sent all that it has counted, and counts no more */
	WIRE_RANGE_NAME, /* struct heap_event, for its start and size; and the name */
};

/* A record is this, a body, and text without a terminator. */
struct wire_header {
	uint16_t kind, body_size;
	uint16_t text_size;
	uint16_t epoch; /* the window's, as far as the process knows */
	uint32_t pid, tid;
	uint64_t time; /* CLOCK_MONOTONIC; it rises with each record of a process */
};

/* Accesses are counted, and sampled, apart by how far they go. */
enum wire_class { WIRE_HITS, WIRE_NEAR, WIRE_FAR, WIRE_CLASSES };

/* Of code that makes no access, a sample has only `ip`, `core` and `duration`. */
struct wire_sample {
	uint64_t op, ip, addr, size, stride, core, period, data_src, latency;
	uint64_t duration, stall;  /* ns */
	uint64_t class, miss;	   /* the latter is enum sim_miss */
	uint64_t faulted, by_time; /* the latter: it was not due by count */
};

/* With the sample's own address, that makes the kernel's default of 127 frames. */
enum { WIRE_MAX_CALLERS = 126 };

/* The body ends after the last caller: without -g, after the sample. */
struct wire_chained_sample {
	struct wire_sample sample;
	uint64_t callers[WIRE_MAX_CALLERS]; /* return addresses, innermost first */
};

/* The accesses between a program's last sample and its end. */
struct wire_unsampled {
	uint64_t op, class, count;
};

/* One load or store of one instruction, in all threads, since its last such record. */
struct wire_total {
	uint64_t op, ip;
	uint64_t time; /* at which the code was there */
	struct sim_total total;
	uint64_t duration, stall; /* ns */
};

struct wire_mapping {
	uint64_t start, size, offset;
	uint64_t device, inode; /* as stat() gives them */
	uint64_t read, write, exec, shared;
	uint64_t stack; /* of the thread whose start follows */
};

struct wire_fork {
	uint64_t parent_pid, parent_tid;
};
