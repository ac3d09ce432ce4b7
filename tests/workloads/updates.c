/* Accesses to a shared line on which a timer lands. Tests only place samples in them. */
struct pair {
	volatile long a, b;
} pair __attribute__((aligned(64))), *shared;

/* No one instruction can do this. */
__attribute__((noipa)) void bump(void)
{
	shared->b *= 3;
}

__attribute__((noipa)) long peek(void)
{
	return shared->b;
}

__attribute__((noipa)) void poke(long value)
{
	shared->b = value;
}

__attribute__((noipa)) void raise_to(long value)
{
	if (shared->b < value)
		shared->b = value;
}

int main(void)
{
	return 0;
}
