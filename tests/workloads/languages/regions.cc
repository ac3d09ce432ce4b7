// OpenMP regions in three functions, one of which is inlined. It is linked without a runtime.
#include <vector>

std::vector<long> data;

template <class T> static inline __attribute__((always_inline)) void inner(std::vector<T> &values)
{
#pragma omp parallel for
	for (unsigned long i = 0; i < values.size(); i++)
		values[i]++;
}

template <class T> __attribute__((noinline)) void apart(std::vector<T> &values)
{
#pragma omp parallel for
	for (unsigned long i = 0; i < values.size(); i++)
		values[i]--;
}

extern "C" void trailing_()
{
	inner(data);
#pragma omp parallel
	data[1] = 2;
}

int main()
{
	trailing_();
	apart(data);
}
