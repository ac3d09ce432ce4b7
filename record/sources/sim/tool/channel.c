/* Gathers records into packets and sends them to memrec. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_libcfile.h>

enum { MAX_TEXT = 4096, FLUSH_INTERVAL_NS = 2000000 };

static Int socket = -1;
static ULong latest_time, flushed_time;
static struct {
	uint64_t magic;
	UChar records[WIRE_PACKET_SIZE - sizeof(uint64_t)];
} packet = { .magic = WIRE_MAGIC };
static SizeT used;

Int channel_open(Int fd)
{
	/* The program cannot close or replace a descriptor in the range that Valgrind reserves. */
	socket = VG_(safe_fd)(fd);
	return socket;
}

void channel_keep_on_exec(Bool keep)
{
	VG_(fcntl)(socket, VKI_F_SETFD, keep ? 0 : VKI_FD_CLOEXEC);
}

ULong channel_now(void)
{
	struct vki_timespec now;
	VG_(clock_gettime)(&now, VKI_CLOCK_MONOTONIC);
	ULong time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	latest_time = time > latest_time ? time : latest_time + 1;
	return latest_time;
}

ULong channel_next(ULong span)
{
	latest_time += span;
	return latest_time - span + 1;
}

static void append(const void *bytes, SizeT size)
{
	VG_(memcpy)(packet.records + used, bytes, size);
	used += size;
}

void channel_put(struct wire_header header, const void *body, SizeT size, const HChar *text)
{
	SizeT text_size = text ? VG_(strlen)(text) : 0;
	header.body_size = size;
	header.epoch = window_epoch();
	header.text_size = text_size < MAX_TEXT ? text_size : MAX_TEXT;
	if (used + sizeof(header) + size + header.text_size > sizeof(packet.records))
		channel_flush();
	__builtin_memcpy(packet.records + used, &header, sizeof(header));
	used += sizeof(header);
	append(body, size);
	append(text, header.text_size);
}

void channel_flush(void)
{
	/* This waits while memrec is behind, so nothing is lost. Once memrec has stopped listening
	 * it fails at once, and the program carries on. */
	if (used)
		VG_(write_socket)
	(socket < 0 ? options_inherited_socket() : socket, &packet, sizeof(packet.magic) + used);
	used = 0;
	flushed_time = latest_time;
}

static Bool send_with(Int fd)
{
	enum { NO_SIGPIPE = 0x4000 };
	struct {
		struct vki_cmsghdr header;
		Int fd;
	} control = { { sizeof(control.header) + sizeof(fd), VKI_SOL_SOCKET, VKI_SCM_RIGHTS }, fd };
	struct vki_iovec part = { &packet, sizeof(packet.magic) + used };
	struct vki_msghdr message = { .msg_iov = &part,
				      .msg_iovlen = 1,
				      .msg_control = &control,
				      .msg_controllen = sizeof(control) };
	return !sr_isError(VG_(do_syscall)(__NR_sendmsg, socket, (Addr)&message, NO_SIGPIPE, 0, 0,
					   0, PLAIN_SYSCALL, 0));
}

/* All processes share the socket, so each answer needs a way of its own. */
Int channel_flush_for_answer(void)
{
	Int ends[2] = { -1, -1 };
	VG_(do_syscall)
	(__NR_socketpair, VKI_AF_UNIX, VKI_SOCK_STREAM, 0, (Addr)ends, 0, 0, PLAIN_SYSCALL, 0);
	if (ends[1] >= 0) {
		used = send_with(ends[1]) ? 0 : used;
		VG_(close)(ends[1]);
	}
	channel_flush();
	return ends[0];
}

void channel_flush_soon(void)
{
	if (latest_time - flushed_time >= FLUSH_INTERVAL_NS)
		channel_flush();
}
