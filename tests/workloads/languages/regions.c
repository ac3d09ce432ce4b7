/* OpenMP regions in two functions, one of which is inlined. It is linked without a runtime. */
volatile int data[100];
void trailing_(void);

static inline __attribute__((always_inline)) void inner(void)
{
#pragma omp parallel
	data[0] = 1;
}

void trailing_(void)
{
	inner();
#pragma omp parallel
	data[1] = 2;
}

int main(void)
{
	trailing_();
}
