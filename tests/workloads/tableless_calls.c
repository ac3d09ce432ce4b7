/* Page faults below x86-64 code that has no call frame information. It is to be built with frame
 * pointers, and each of main's callees is named after what is in between. */
#include <string.h>
#include <sys/mman.h>

typedef void callback(void);
void framed(callback *), frameless(callback *), store(char *);

__asm__(".text\n"
	".type framed, @function\n"
	"framed: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
	".size framed, . - framed\n"
	".type frameless, @function\n"
	"frameless: push %rbx; call *%rdi; pop %rbx; ret\n"
	".size frameless, . - frameless\n"
	".type store, @function\n"
	"store: movb $1, (%rdi); ret\n"
	".size store, . - store\n");

static char *new_page(int protection)
{
	return mmap(NULL, 1, PROT_READ | PROT_WRITE | protection, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
}

static void below_framed(void)
{
	store(new_page(0));
}

static void below_frameless(void)
{
	store(new_page(0));
}

static void below_generated(void)
{
	store(new_page(0));
}

int main(void)
{
	framed(below_framed);
	frameless(below_frameless);
	void (*generated)(callback *) = memcpy(new_page(PROT_EXEC), framed, 16);
	generated(below_generated);
	return 0;
}
