/* What link.c and link_attach.c share. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "record/core/link.h"
#include "record/os/descriptors.h"

struct link {
	uint64_t route, token;
	char *variable;
	str_vec envp;
	int listeners[2]; /* at the route, and at the mark */
	int epoll;
	fd_vec waiting; /* connections whose request has yet to come, oldest first */

	int memory;
	struct memrec_ring_ *ring; /* NULL until the first HELLO */
	bool is_claimed;
	uint64_t tail, lost;
	/* A slot that is not whole holds up the tail, but not the reading of those after it. */
	bool is_read[MEMREC_SLOTS_];
	/* The slots before `overdue` had all been taken at `overdue_since`. */
	uint64_t overdue, overdue_since;
};

/* Returns its length. */
socklen_t link_address(uint64_t route, struct sockaddr_un *address);
