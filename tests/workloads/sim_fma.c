/* Runs every FMA3 instruction on hard operands in each rounding mode, and prints a hash of the
 * whole destination register for each form. Then the same for libm, which uses them. */
#include <float.h>
#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { VALUES = 16, CASES = VALUES * VALUES * VALUES / 4 };

/* Zeros, NaNs that can be told apart, results that overflow or are subnormal, and products whose
 * low bits only a fused operation keeps. */
/* clang-format off */
const double doubles[VALUES] = {
	0.0, -0.0, 1, -1, 1 + DBL_EPSILON, -1 + DBL_EPSILON, 1 / 3.0, -3, DBL_MAX, DBL_MIN, -DBL_TRUE_MIN,
	INFINITY, -INFINITY, __builtin_nan("1"), -__builtin_nan("2"), __builtin_nans("3") };
static const float floats[VALUES] = {
	0.0F, -0.0F, 1, -1, 1 + FLT_EPSILON, -1 + FLT_EPSILON, 1 / 3.0F, -3, FLT_MAX, FLT_MIN, -FLT_TRUE_MIN,
	INFINITY, -INFINITY, __builtin_nanf("1"), -__builtin_nanf("2"), __builtin_nansf("3") };
/* clang-format on */

struct vector {
	uint64_t words[4];
};
static struct vector cases_d[CASES][3], cases_s[CASES][3];
static _Thread_local struct vector local;

/* Together, the lanes go through all triples of values. The first lane alone has each value in
 * each operand. */
static void fill(struct vector (*cases)[3], const void *values, size_t size)
{
	size_t lanes = sizeof(struct vector) / size;
	for (size_t i = 0; i < CASES * lanes; i++) {
		size_t triple = i * 1237 % (VALUES * VALUES * VALUES);
		for (size_t operand = 0; operand < 3; operand++, triple /= VALUES)
			memcpy((char *)&cases[i % CASES][operand] + i / CASES * size,
			       (const char *)values + triple % VALUES * size, size);
	}
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t words)
{
	for (size_t i = 0; i < words; i++) {
		uint64_t word;
		memcpy(&word, (const char *)bytes + i * sizeof(word), sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash;
}

/* A quarter of the cases again in each of the other rounding modes. */
static void check(const char *name, void (*run)(const struct vector *, struct vector *),
		  struct vector (*cases)[3])
{
	uint64_t hash = 0;
	for (unsigned mode = 0; mode < 4; mode++) {
		_MM_SET_ROUNDING_MODE(mode * _MM_ROUND_DOWN);
		for (int i = 0; i < (mode ? CASES / 4 : CASES); i++) {
			struct vector result;
			run(cases[i], &result);
			hash = mix(hash, &result, 4);
		}
	}
	_MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST);
	printf("%s %016lx\n", name, hash);
}

/* The three operands are loaded into the registers a, b and c. */
#define FUNCTION(name, a, b, c, instruction)                                                       \
	static void name(const struct vector *in, struct vector *out)                              \
	{                                                                                          \
		__asm__ volatile("vmovdqu (%0), %%ymm" #a "; vmovdqu 32(%0), %%ymm" #b             \
				 "; vmovdqu 64(%0), %%ymm" #c ";" instruction "; vmovdqu %%ymm" #a \
				 ", (%1); vzeroupper"                                              \
				 :                                                                 \
				 : "r"(in), "r"(out), "r"(8L), "m"(local)                          \
				 : "memory", "xmm" #a, "xmm" #b, "xmm" #c);                        \
	}
#define DEFINE(name, r, cases)                                                             \
	FUNCTION(name##_##r##_low, 1, 10, 3, #name " %%" #r "3, %%" #r "10, %%" #r "1")    \
	FUNCTION(name##_##r##_high, 15, 0, 12, #name " %%" #r "12, %%" #r "0, %%" #r "15") \
	FUNCTION(name##_##r##_memory, 9, 2, 4, #name " 32(%0,%2,4), %%" #r "2, %%" #r "9")
#define CHECK_ONE(name, cases) check(#name, name, cases);
#define CHECK(name, r, cases)              \
	CHECK_ONE(name##_##r##_low, cases) \
	CHECK_ONE(name##_##r##_high, cases) CHECK_ONE(name##_##r##_memory, cases)

/* clang-format off */
#define TYPES(X, stem, r) X(stem##s, r, cases_s) X(stem##d, r, cases_d)
#define ORDERS(X, stem, kind, r) TYPES(X, stem##132##kind, r) TYPES(X, stem##213##kind, r) TYPES(X, stem##231##kind, r)
#define PACKED(X, stem) ORDERS(X, stem, p, xmm) ORDERS(X, stem, p, ymm)
#define BOTH(X, stem) PACKED(X, stem) ORDERS(X, stem, s, xmm)
#define ALL(X) PACKED(X, vfmaddsub) PACKED(X, vfmsubadd) BOTH(X, vfmadd) BOTH(X, vfmsub) BOTH(X, vfnmadd) BOTH(X, vfnmsub)

ALL(DEFINE)
FUNCTION(one_register, 5, 6, 7, "vfmadd231pd %%ymm5, %%ymm5, %%ymm5")
FUNCTION(thread_local_operand, 5, 6, 7, "vmovdqu %%ymm7, %3; vfmadd231pd %3, %%ymm6, %%ymm5")
FUNCTION(among_others, 5, 6, 7, "vxorpd %%ymm6, %%ymm7, %%ymm7; vfmadd231pd %%ymm7, %%ymm6, %%ymm5;"
	 "vfnmsub132sd doubles+48(%%rip), %%xmm5, %%xmm6; vxorpd %%ymm6, %%ymm5, %%ymm5")
/* clang-format on */

static void check_libm(void)
{
	uint64_t hash = 0;
	for (int i = 1; i < 2000; i++) {
		double x = i / 37.0;
		double results[] = { exp(x), log(x), sin(x), pow(x, 1.7), fma(x, x, -x * x) };
		hash = mix(hash, results, sizeof(results) / sizeof(*results));
	}
	printf("libm %016lx\n", hash);
}

int main(void)
{
	fill(cases_d, doubles, sizeof(*doubles));
	fill(cases_s, floats, sizeof(*floats));
	ALL(CHECK)
	CHECK_ONE(one_register, cases_d)
	CHECK_ONE(thread_local_operand, cases_d)
	CHECK_ONE(among_others, cases_d)
	check_libm();
	return 0;
}
