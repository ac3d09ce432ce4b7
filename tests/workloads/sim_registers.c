/* Prints the flags and the parts of registers that x86-64 code leaves for a later block, or for
 * the return from a fault. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

/* The constants are 0x31, or xor, so an instruction whose length is mistaken seems to set flags. */
#define ACROSS(code)                                                                         \
	for (long i = 0; i < 3; i++) {                                                       \
		long memory[32] = { 0 }, a = 0x1122334455667788, c = 0, flags;               \
		__asm__ volatile("lea -256(%%rsp), %%rsp; xor %%ecx, %%ecx; jmp 1f;"         \
				 "1: cmp $1, %[i]; jne 2f; 2:" code "; pushf; pop %[flags];" \
				 "lea 256(%%rsp), %%rsp"                                     \
				 : "+&a"(a), "+&c"(c), [flags] "=&r"(flags)                  \
				 : [i] "r"(i), "S"(memory)                                   \
				 : "cc", "memory", "rdx", "xmm0");                           \
		printf("%s: %lx %lx %lx\n", code, flags &CARRY_AND_ZERO, a, c);              \
	}

enum { CARRY_AND_ZERO = 0x41 };

#define TRY(code, condition)                                                                       \
	{                                                                                          \
		unsigned long left = a;                                                            \
		unsigned char holds;                                                               \
		__asm__(code "; set" #condition " %1" : "+&a"(left), "=d"(holds) : "c"(b) : "cc"); \
		digest = digest * 31 + holds;                                                      \
	}
#define TRY_ALL(code) \
	TRY(code, b) TRY(code, ne) TRY(code, a) TRY(code, s) TRY(code, ns) TRY(code, l) TRY(code, g)
#define TRY_TWO(op)               \
	TRY_ALL(op " %%cl, %%al") \
	TRY_ALL(op " %%cx, %%ax") TRY_ALL(op " %%ecx, %%eax") TRY_ALL(op " %%rcx, %%rax")
#define TRY_ONE(op) TRY_ALL("cmp %%rcx, %%rax;" op " %%al") TRY_ALL("cmp %%rcx, %%rax;" op " %%rax")

static void try_conditions(void)
{
	static const unsigned long edges[] = { 0,      1,	  0x7f,	     0x80,	0x100,
					       0x8000, 1UL << 31, 1UL << 32, 1UL << 63, -1UL };
	enum { EDGES = sizeof(edges) / sizeof(*edges) };
	unsigned long digest = 0;
	for (int i = 0; i < EDGES * EDGES; i++) {
		unsigned long a = edges[i / EDGES], b = edges[i % EDGES];
		TRY_TWO("add") TRY_TWO("cmp") TRY_TWO("xor") TRY_ONE("inc") TRY_ONE("dec")
	}
	printf("conditions: %lx\n", digest);
}

static _Alignas(4096) long page[512];

static void allow(int number)
{
	(void)number;
	mprotect(page, sizeof(page), PROT_READ | PROT_WRITE); // NOLINT(bugprone-signal-handler)
}

static void go_on_after_faults(void)
{
	long in_memory = 0, in_register = 0;
	signal(SIGSEGV, allow);
	for (long i = 0; i < 3; i++) {
		mprotect(page, sizeof(page), PROT_READ);
		__asm__ volatile("incq %0; inc %1; cmp $1, %3; mov %1, %2; je 1f; add $16, %1; 1: "
				 "add $256, %1"
				 : "+m"(in_memory), "+&r"(in_register), "=m"(*page)
				 : "r"(i)
				 : "cc");
		printf("fault: %lx %lx %lx\n", in_memory, in_register, *page);
	}
}

int main(void)
{
	ACROSS("mov 0x31(%%rsi), %%rax; mov 0x31(%%rsi,%%rcx), %%edx; movslq (%%rsi,%%rcx), %%rdx")
	ACROSS("lea 0x31313131(%%rcx), %%rax; lea 0x31313131(,%%rcx,8), %%rcx")
	ACROSS("lea 0x31313131(%%rip), %%rdx; push %%rax; pop %%rcx; cltq")
	ACROSS("movabs $0x3131313131313131, %%rax; mov $0x31313131, %%ecx; mov $0x3131, %%dx")
	ACROSS("movb $0x31, 0x31(%%rsi); movw $0x3131, (%%rsi); movq $0x31313131, 0x31(%%rsi)")
	ACROSS("movzbl 0x31(%%rsi), %%eax; movdqu 0x31(%%rsi), %%xmm0; nopw 0x31(%%rcx)")
	ACROSS("jmp 3f; xor %%eax, %%eax; 3: call 4f; xor %%eax, %%eax; 4: pop %%rdx")
	ACROSS("jb 3f; xor %%eax, %%eax; 3:")
	ACROSS("inc %%rax")
	ACROSS("shl $0, %%rax")
	ACROSS("adc $0, %%rax; xor %%edx, %%edx")
	ACROSS("sbb %%rcx, %%rcx; xor %%edx, %%edx")
	ACROSS("rcl $2, %%rax; xor %%edx, %%edx")
	ACROSS("not %%rax; setb %%cl; sete %%ch; xor %%edx, %%edx")
	ACROSS("mov $0x31, %%ah; mov %%ax, %%cx; xchg %%cl, %%ch; sbb %%al, %%al")
	go_on_after_faults();
	try_conditions();
}
