/* steps [-w MS] [-b BURSTS] [-n STEPS] [-v] (-p TID | COMMAND...)
 *
 * Checks the timer's addresses against single-stepping. It lets a thread run for MS (100), steps it
 * STEPS times (1000), and does both BURSTS times (20). Each stop's registers go to decode/stall as
 * if a timer had landed there. The truth comes from the registers before the step, by Zydis and by
 * none of our decoding. A command's output is discarded, and it is killed at the end.
 *
 * It prints the fields of `struct tally` as one JSON object; with -v, each mistake on stderr. */
#include <stdio.h>

#if HAVE_ZYDIS && defined(__x86_64__)
#include <Zydis/Zydis.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parse.h"
#include "decode/binary/vdso.h"
#include "decode/level/data_src.h"
#include "decode/stall/stall.h"
#include "record/os/proc.h"

struct tally {
	uint64_t steps;
	uint64_t unclear;	    /* no instruction was blamed, as after each call and return */
	uint64_t wrong_instruction; /* not the last, nor a comparison just before a last branch */
	uint64_t memory;	    /* the blamed instruction did access memory */
	/* Of those, by enum addr_kind. An exact address agrees if it, the size and the operation
	 * are right; the other two if they are in the true address's mapping. */
	uint64_t found[ADDR_KINDS], agree[ADDR_KINDS];
};

/* What an instruction is about to do. */
struct truth {
	uint64_t ip;
	bool branches, repeats;
	size_t count;
	struct access {
		uint64_t addr, size, operation;
	} accesses[ZYDIS_MAX_OPERAND_COUNT];
};

struct stepper {
	pid_t tid;
	int memory;
	bool verbose;
	struct sideband code, now;
	struct binary_set *binaries;
	struct timeline *timeline;
	struct stall_finder *finder;
	struct batch sampled, found;
	struct tally tally;
};

static uint64_t value_of(const struct user_regs_struct *r, ZydisRegister reg)
{
	const uint64_t general[] = {
		r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
		r->r8,	r->r9,	r->r10, r->r11, r->r12, r->r13, r->r14, r->r15
	};
	ZydisRegisterClass class = ZydisRegisterGetClass(reg);
	if (class == ZYDIS_REGCLASS_GPR64 || class == ZYDIS_REGCLASS_GPR32)
		return general[ZydisRegisterGetId(reg)];
	return reg == ZYDIS_REGISTER_FS ? r->fs_base : reg == ZYDIS_REGISTER_GS ? r->gs_base : 0;
}

static struct access access_of(const struct user_regs_struct *r,
			       const ZydisDecodedInstruction *decoded,
			       const ZydisDecodedOperand *operand)
{
	struct access access = { .size = operand->size / 8 };
	access.operation = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? OP_LOAD : 0) |
			   (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? OP_STORE : 0);
	if (decoded->meta.category == ZYDIS_CATEGORY_PREFETCH)
		access.operation = OP_PREFETCH;
	access.addr = (operand->mem.base == ZYDIS_REGISTER_RIP ? r->rip + decoded->length
							       : value_of(r, operand->mem.base)) +
		      value_of(r, operand->mem.index) * operand->mem.scale +
		      operand->mem.disp.value;
	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	    operand->mem.base == ZYDIS_REGISTER_RSP)
		access.addr -= access.operation == OP_STORE ? access.size : 0;
	else if (decoded->address_width == 32)
		access.addr = (uint32_t)access.addr;
	access.addr += value_of(r, operand->mem.segment);
	return access;
}

static struct truth find_truth(const struct stepper *stepper, const struct user_regs_struct *r)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ssize_t size = pread(stepper->memory, bytes, sizeof(bytes), (off_t)r->rip);
	ZydisDisassembledInstruction next;
	if (size < 0 || !ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, r->rip,
							    bytes, size, &next)))
		errx(1, "cannot decode the instruction at %llx", r->rip);
	struct truth truth = { .ip = r->rip,
			       .branches = next.info.meta.category == ZYDIS_CATEGORY_COND_BR,
			       .repeats = next.info.attributes &
					  (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
					   ZYDIS_ATTRIB_HAS_REPNE) };
	if (next.info.mnemonic == ZYDIS_MNEMONIC_NOP || (truth.repeats && !r->rcx))
		return truth;
	for (size_t i = 0; i < next.info.operand_count; i++)
		if (next.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    next.operands[i].mem.type != ZYDIS_MEMOP_TYPE_AGEN)
			truth.accesses[truth.count++] = access_of(r, &next.info, &next.operands[i]);
	return truth;
}

static const struct mapping *mapping_at(const struct stepper *stepper, uint64_t addr)
{
	vec_for_each(mapping, &stepper->now.mappings)
		if (addr - mapping->start < mapping->size)
			return mapping;
	return NULL;
}

static bool agrees(const struct stepper *stepper, const struct access *access)
{
	uint64_t *const *col = stepper->found.col;
	if (*col[COL_ADDR_KIND] != ADDR_EXACT)
		return mapping_at(stepper, *col[COL_ADDR]) == mapping_at(stepper, access->addr);
	return *col[COL_ADDR] == access->addr && *col[COL_ACCESS_SIZE] == access->size &&
	       data_src_aspect(*col[COL_DATA_SRC], ASPECT_OP) == access->operation;
}

static void tell(const struct stepper *stepper, const char *mistake, uint64_t ip)
{
	struct code_place place = locate_in_timeline(stepper->timeline, stepper->tid, 1, ip);
	if (stepper->verbose && place.kind == CODE_IMAGE)
		fprintf(stderr, "%s: %s %" PRIx64 "\n", mistake, binary_path(place.binary),
			place.vaddr);
}

static void recover(struct stepper *stepper, const struct user_regs_struct *r)
{
	const uint64_t words[] = { PERF_SAMPLE_REGS_ABI_64,
				   x86_64_instructions.sampled_mask,
				   r->rax,
				   r->rbx,
				   r->rcx,
				   r->rdx,
				   r->rsi,
				   r->rdi,
				   r->rbp,
				   r->rsp,
				   r->rip,
				   r->eflags,
				   r->r8,
				   r->r9,
				   r->r10,
				   r->r11,
				   r->r12,
				   r->r13,
				   r->r14,
				   r->r15 };
	batch_clear(&stepper->sampled);
	batch_clear(&stepper->found);
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		vec_push(&stepper->sampled.registers, words[i]);
	batch_push(&stepper->sampled,
		   (uint64_t[COLUMN_COUNT]){
			   [COL_IP] = r->rip, [COL_PID] = stepper->tid, [COL_MODE] = MODE_USER });
	stall_recover(stepper->finder, &stepper->sampled, &stepper->found);
}

/* `history` has the instruction that is to run next, and then the last two. */
static void judge(struct stepper *stepper, const struct truth history[3])
{
	static const char *const mistakes[ADDR_KINDS] = { "no address", "wrong exact address",
							  "wrong next node", "wrong base" };
	struct tally *tally = &stepper->tally;
	uint64_t *const *col = stepper->found.col;
	uint64_t ip = *col[COL_IP], kind = *col[COL_ADDR_KIND];
	tally->steps++;
	if (!*col[COL_EXACT_IP]) {
		tally->unclear++;
		return;
	}
	const struct truth *blamed = &history[1];
	if (history[0].repeats && history[0].ip == ip)
		blamed = &history[0];
	else if (history[1].branches && history[1].ip != ip)
		blamed = &history[2];
	bool right = false;
	for (size_t i = 0; blamed->ip == ip && kind && i < blamed->count; i++)
		right |= agrees(stepper, &blamed->accesses[i]);
	if (blamed->ip != ip) {
		tally->wrong_instruction++;
		tell(stepper, "wrong instruction", history[0].ip);
	}
	if (!kind && (blamed->ip != ip || !blamed->count))
		return;
	tally->memory++;
	tally->found[kind]++;
	tally->agree[kind] += right;
	if (!right)
		tell(stepper, mistakes[kind], ip);
}

static void identify(struct sideband *sideband, struct mapping *mapping)
{
	SCOPED(close_fd) int fd = *mapping->path == '/' ? open(mapping->path, O_RDONLY) : -1;
	if (fd >= 0)
		mapping->build_id = sideband_keep(sideband, elf_file_build_id(fd).text);
	else if (vdso_is_like_own(mapping))
		mapping->build_id = sideband_keep(sideband, vdso_own_build_id().text);
}

static size_t count_code(const struct sideband *sideband)
{
	size_t count = 0;
	vec_for_each(mapping, &sideband->mappings)
		count += (mapping->flags & MAPPING_EXEC) != 0;
	return count;
}

static void forget_code(struct stepper *stepper)
{
	stall_finder_destroy(stepper->finder);
	timeline_destroy(stepper->timeline);
	binary_set_destroy(stepper->binaries);
	sideband_deinit(&stepper->code);
	close(stepper->memory);
}

static void read_code(struct stepper *stepper)
{
	if (stepper->finder)
		forget_code(stepper);
	SCOPED(free_ptr) char *path = xasprintf("/proc/%d/mem", stepper->tid);
	stepper->memory = open(path, O_RDONLY);
	if (stepper->memory < 0 || !proc_describe(stepper->tid, &stepper->code))
		err(1, "cannot read the memory of %d", stepper->tid);
	stepper->code.machine.arch = "x86_64";
	vec_for_each(mapping, &stepper->code.mappings)
		if (mapping->flags & MAPPING_EXEC)
			identify(&stepper->code, mapping);
	stepper->binaries = binary_set_create(&(struct binary_search){ 0 }, NULL);
	stepper->timeline = timeline_create(&stepper->code, stepper->binaries);
	stepper->finder =
		stall_finder_create(&(struct stall_options){ .set = &x86_64_instructions,
							     .locate = locate_in_timeline,
							     .context = stepper->timeline });
}

/* Gives the signal that the thread is to get, or -1 once it has ended. */
static int await_stop(pid_t tid)
{
	int status;
	if (waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
		return -1;
	return status >> 16 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

/* False if the thread has ended. Otherwise it is left running, and no longer traced. */
static bool run_burst(struct stepper *stepper, uint64_t steps)
{
	pid_t tid = stepper->tid;
	if (ptrace(PTRACE_SEIZE, tid, 0L, 0L) < 0) {
		if (!stepper->finder)
			err(1, "cannot trace %d", tid);
		return false;
	}
	ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
	long pending = await_stop(tid);
	if (pending < 0)
		return false;
	sideband_deinit(&stepper->now);
	proc_describe(tid, &stepper->now);
	if (!stepper->finder || count_code(&stepper->now) != count_code(&stepper->code))
		read_code(stepper);
	struct truth history[3] = { 0 };
	/* A signal ends the burst. The first stop may be amid a system call that is then restarted.
	 */
	for (uint64_t step = 0; !pending && step < steps + ARRAY_LEN(history); step++) {
		struct user_regs_struct registers;
		if (ptrace(PTRACE_GETREGS, tid, 0L, &registers) < 0)
			return false;
		memmove(history + 1, history, 2 * sizeof(*history));
		history[0] = find_truth(stepper, &registers);
		if (step >= ARRAY_LEN(history)) {
			recover(stepper, &registers);
			judge(stepper, history);
		}
		ptrace(PTRACE_SINGLESTEP, tid, 0L, 0L);
		pending = await_stop(tid);
	}
	return pending >= 0 && !ptrace(PTRACE_DETACH, tid, 0L, pending);
}

/* Returns once the command's program is loaded. */
static pid_t launch(char **argv)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid < 0)
		err(1, "cannot start %s", *argv);
	if (!pid) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(*argv, argv);
		err(127, "cannot run %s", *argv);
	}
	close(ends[1]);
	if (read(ends[0], &(char){ 0 }, 1) < 0)
		err(1, "cannot wait for %s", *argv);
	close(ends[0]);
	return pid;
}

static void print_tally(const struct tally *tally)
{
	static const char *const names[ADDR_KINDS] = { "none", "exact", "next_node", "base_only" };
	printf("{\"steps\": %" PRIu64 ", \"unclear\": %" PRIu64 ", \"wrong_instruction\": %" PRIu64
	       ", \"memory\": %" PRIu64,
	       tally->steps, tally->unclear, tally->wrong_instruction, tally->memory);
	for (size_t kind = 0; kind < ADDR_KINDS; kind++) {
		printf(", \"%s\": %" PRIu64, names[kind], tally->found[kind]);
		if (kind)
			printf(", \"%s_agree\": %" PRIu64, names[kind], tally->agree[kind]);
	}
	puts("}");
}

int main(int argc, char **argv)
{
	static struct stepper stepper;
	uint64_t pause_ms = 100, bursts = 20, steps = 1000, tid = 0;
	bool understood = true;
	for (int letter; understood && (letter = getopt(argc, argv, "+w:b:n:p:v")) != -1;) {
		uint64_t *number = letter == 'w'   ? &pause_ms
				   : letter == 'b' ? &bursts
				   : letter == 'n' ? &steps
						   : &tid;
		stepper.verbose |= letter == 'v';
		understood = letter == 'v' || (letter != '?' && parse_u64(optarg, number));
	}
	if (!understood || !tid == (optind == argc))
		errx(2, "usage: steps [-w MS] [-b BURSTS] [-n STEPS] [-v] (-p TID | COMMAND...)");
	stepper.tid = tid ? (pid_t)tid : launch(argv + optind);
	batch_init(&stepper.sampled, 0,
		   BIT(COL_IP) | BIT(COL_PID) | BIT(COL_MODE) | BIT(COL_REGISTERS), 1);
	batch_init(&stepper.found, 0, BIT(COL_IP) | STALL_COLUMNS, 1);
	for (bool alive = true; alive && bursts; bursts--) {
		usleep(pause_ms * 1000);
		alive = run_burst(&stepper, steps);
	}
	if (!tid && !waitpid(stepper.tid, NULL, WNOHANG) && !kill(stepper.tid, SIGKILL))
		waitpid(stepper.tid, NULL, 0);
	print_tally(&stepper.tally);
	return 0;
}
#else
int main(void)
{
	fputs("steps needs x86-64 and Zydis\n", stderr);
	return 1;
}
#endif
