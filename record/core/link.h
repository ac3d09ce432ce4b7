/* memrec's end of <memrec.h>, for programs that run natively. The header describes the protocol.
 *
 * A program learns of the link from what it inherits, or from link_attach(). Whoever lacks the
 * token is refused, and nothing that a program sends or writes is trusted or waited for. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/vec.h"
#define MEMREC_DISABLE
#include "include/memrec.h"

struct link;

struct link *link_create(void);
void link_destroy(struct link *link);

/* Copies `envp`, or our own environment for NULL, with the link's variable. The link owns it. */
char *const *link_environment(struct link *link, char *const *envp);
/* For all that this thread forks from now on. A real-time process cannot have the mark. */
void link_set_mark(struct link *link);
struct error *link_listen(struct link *link, int epoll);
/* From then on the macros do nothing. */
void link_close(struct link *link);
/* Tells a running process that uses the header, by writing to the header's own variable. */
void link_attach(const struct link *link, uint64_t pid, struct notes *notes);

/* Answers those who wait, without blocking. A START or STOP is answered after `set_window`. */
void link_serve(struct link *link, void (*set_window)(void *context, bool open), void *context);

/* An ALLOC, FREE or NAME. */
struct link_request {
	uint64_t kind, pid, time;
	uint64_t start, size;
	uint64_t site, caller;
	char name[MEMREC_NAME_BYTES_ + 1];
};

typedef void link_request_fn(void *context, const struct link_request *request);

/* Promises calls of link_read(). Otherwise the requests are thrown away. */
void link_claim(struct link *link);
/* Whether any program has asked for the ring. */
bool link_has_ring(const struct link *link);
/* Yields all requests that are whole, in no order. Returns how many have turned out to be lost. */
uint64_t link_read(struct link *link, link_request_fn *receive, void *context);
