#include "base/human.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct human human_count(uint64_t count)
{
	char digits[24];
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct human out = { 0 };
	for (int i = 0, at = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			out.text[at++] = ',';
		out.text[at++] = digits[i];
	}
	return out;
}

struct human human_number(double number)
{
	struct human out = { "-" };
	double size = fabs(number);
	if (isnan(number))
		return out;
	if (size < 1e18 && (size >= 1e4 || size == rint(size)))
		snprintf(out.text, sizeof(out.text), "%s%.26s", number < 0 ? "-" : "",
			 human_count(llround(size)).text);
	else
		snprintf(out.text, sizeof(out.text), size >= 1 && size < 1e4 ? "%.2f" : "%.3g",
			 number);
	return out;
}

struct human human_seconds(double seconds)
{
	struct human out;
	int decimals = seconds > 0 && seconds < 0.001 ? MIN(2 - (int)floor(log10(seconds)), 9) : 3;
	snprintf(out.text, sizeof(out.text), "%.*f", decimals, seconds);
	return out;
}

struct human human_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;
	while (unit + 1 < ARRAY_LEN(units) && bytes >> 10 * (unit + 1))
		unit++;
	struct human out;
	snprintf(out.text, sizeof(out.text), "%.*f %s", bytes % BIT(10 * unit) != 0,
		 (double)bytes / (double)BIT(10 * unit), units[unit]);
	return out;
}

uint64_t human_rough(uint64_t count)
{
	uint64_t unit = 1;
	while (count / unit >= 100)
		unit *= 10;
	return count / unit * unit +
	       (count % unit > (unit - 1) / 2 && count < UINT64_MAX - unit ? unit : 0);
}
