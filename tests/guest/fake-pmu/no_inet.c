// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bug.h>

/* Only TCP would call it. */
struct request_sock;
void __reqsk_free(struct request_sock *req);
void __weak __reqsk_free(struct request_sock *req)
{
	BUG();
}
