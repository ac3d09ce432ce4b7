// inject [-m | -t] [-w] [-r ROUNDS] STORE,WORD,WORD,WORD[@CPU]...
//
// Tells the fake PMU what its samples hold. Case N, in hexadecimal, spins in the function case_NN
// with a magic number, the address of cell N and its words in registers, which the fake copies.
// -m takes the cells from malloc. -w prints a line, and starts once it has read one.
// With -t the cases take turns in case_00, each time on a new block at the same address.

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC 0x5eb5feed0000UL // plus 1 for a store
#define NOINLINE __attribute__((noinline))

enum { MAX_CASES = 50, WORDS = 3, SPINS = 200000 };

struct script {
	unsigned long store, words[WORDS];
};

struct cell {
	long value;
	char padding[56];
};

struct cell cells[MAX_CASES] __attribute__((aligned(sizeof(struct cell))));

// The magic number is set last and cleared first, so that the fake never sees half a case. A jump
// follows it, since QEMU takes interrupts only between blocks of code.
static inline __attribute__((always_inline)) void spin(const struct script *script,
						       struct cell *cell)
{
	unsigned long magic = MAGIC + script->store, spins = SPINS;
#if defined(__x86_64__)
	// PEBS: the data source, the latency word and the retire latency.
	// IBS: IbsOpData3, IbsOpData2 and IbsOpData.
	// The fake clears rcx, so a round is one tick of its timer, however fast the host is.
	register struct cell *address __asm__("r13") = cell;
	register unsigned long first __asm__("r14") = script->words[0];
	register unsigned long second __asm__("r15") = script->words[1];
	__asm__ volatile("mov %[magic], %%r12; jmp 1f\n"
			 "1: mov (%%r13), %%rax; test %[spins], %[spins]; jnz 1b\n"
			 "xor %%r12d, %%r12d"
			 : [spins] "+c"(spins)
			 : [magic] "r"(magic), "r"(address), "r"(first), "r"(second),
			   "b"(script->words[2])
			 : "rax", "r12", "cc", "memory");
#elif defined(__aarch64__)
	// SPE: the events and the subclass, the data source and the latency. The fake clears x24.
	register struct cell *address __asm__("x20") = cell;
	register unsigned long first __asm__("x21") = script->words[0];
	register unsigned long second __asm__("x22") = script->words[1];
	register unsigned long third __asm__("x23") = script->words[2];
	register unsigned long waiting __asm__("x24") = spins;
	__asm__ volatile("mov x19, %[magic]; b 1f\n"
			 "1: ldr x9, [x20]; cbnz x24, 1b\n"
			 "mov x19, #0"
			 : "+r"(waiting)
			 : [magic] "r"(magic), "r"(address), "r"(first), "r"(second), "r"(third)
			 : "x9", "x19", "memory");
#elif defined(__powerpc64__)
	// Bits of SIER, MMCRA and SIER2. r15 gets the access's own address, for SIAR: on POWER7
	// only the instruction there tells a load that hit L1 from a store. The fake ends the loop.
	register struct cell *address __asm__("r16") = cell;
	register unsigned long sier __asm__("r17") = script->words[0];
	register unsigned long mmcra __asm__("r18") = script->words[1];
	register unsigned long sier2 __asm__("r19") = script->words[2];
#define SPIN_ON(access)                                                                      \
	__asm__ volatile("addis 15, 2, 1f@toc@ha; addi 15, 15, 1f@toc@l; mtctr %[spins]\n"   \
			 "mr 14, %[magic]; b 1f\n"                                           \
			 "1: " access " 0, 0(16); bdnz 1b\n"                                 \
			 "li 14, 0"                                                          \
			 :                                                                   \
			 : [spins] "r"(-spins), [magic] "r"(magic), "r"(address), "r"(sier), \
			   "r"(mmcra), "r"(sier2)                                            \
			 : "r0", "r14", "r15", "ctr", "memory")
	if (script->store)
		SPIN_ON("std");
	else
		SPIN_ON("ld");
#else
#error "no fake PMU for this architecture"
#endif
}

// clang-format off
#define TEN(X, tens) X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) \
		     X(tens##5) X(tens##6) X(tens##7) X(tens##8) X(tens##9)
#define EACH_CASE(X) TEN(X, 0) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4)
// clang-format on

// The call gives the function a frame, without which a chain of frame pointers skips its caller.
#define DEFINE_CASE(number)                                                                \
	static NOINLINE void case_##number(const struct script *script, struct cell *cell) \
	{                                                                                  \
		touch(cell);                                                               \
		spin(script, cell);                                                        \
	}
#define NAME_CASE(number) case_##number,

static NOINLINE void touch(struct cell *cell)
{
	cell->value++;
}

EACH_CASE(DEFINE_CASE)

static void (*const functions[MAX_CASES])(const struct script *,
					  struct cell *) = { EACH_CASE(NAME_CASE) };

static NOINLINE struct cell *allocate_cells(void)
{
	struct cell *block = calloc(MAX_CASES, sizeof(*block));
	if (!block)
		abort();
	return block;
}

static void move_to(long cpu)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
}

static NOINLINE void run_cases(char **texts, int count, long rounds, struct cell *memory)
{
	for (int i = 0; i < count; i++) {
		struct script script = { .store = strtoul(texts[i], &texts[i], 16) };
		for (int word = 0; word < WORDS && *texts[i] == ','; word++)
			script.words[word] = strtoul(texts[i] + 1, &texts[i], 16);
		if (*texts[i] == '@')
			move_to(strtol(texts[i] + 1, NULL, 10));
		for (long round = 0; round < rounds; round++)
			functions[i](&script, &memory[i]);
	}
}

static NOINLINE struct cell *allocate_even(void)
{
	return malloc(sizeof(struct cell));
}

static NOINLINE struct cell *allocate_odd(void)
{
	return malloc(sizeof(struct cell));
}

static void take_turns(char **texts, int count, long rounds)
{
	for (long turn = 0; turn < rounds * count; turn++) {
		char *text = texts[turn % count];
		struct cell *block = turn % 2 ? allocate_odd() : allocate_even();
		if (!block)
			abort();
		block->value = 0;
		run_cases(&text, 1, 1, block);
		free(block);
	}
}

int main(int argc, char **argv)
{
	bool on_heap = false, in_turns = false, wait = false;
	long rounds = 1;
	for (int option; (option = getopt(argc, argv, "mtwr:")) != -1;) {
		if (option == 'm')
			on_heap = true;
		else if (option == 't')
			in_turns = true;
		else if (option == 'w')
			wait = true;
		else if (option == 'r')
			rounds = strtol(optarg, NULL, 10);
		else
			return EXIT_FAILURE;
	}
	if (argc - optind > MAX_CASES) {
		fprintf(stderr, "inject: more than %d cases\n", MAX_CASES);
		return EXIT_FAILURE;
	}
	if (wait && (puts("ready") == EOF || fflush(stdout) || getchar() == EOF))
		return EXIT_FAILURE;
	if (in_turns) {
		take_turns(argv + optind, argc - optind, rounds);
		return EXIT_SUCCESS;
	}
	struct cell *block = on_heap ? allocate_cells() : NULL;
	run_cases(argv + optind, argc - optind, rounds, block ? block : cells);
	free(block);
	return EXIT_SUCCESS;
}
