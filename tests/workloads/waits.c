/* Loops on whose loads a timer lands. Tests place samples in them, and never run them. */
struct node {
	struct node *next;
	long value;
};

long table[1 << 20];

__attribute__((noipa)) long chase(struct node *node, long steps)
{
	while (steps--)
		node = node->next;
	return node->value;
}

__attribute__((noipa)) long divide_along(struct node *node, long sum)
{
	for (; node; node = node->next)
		sum = sum / (sum + 3) + 1000;
	return sum;
}

__attribute__((noipa)) long sum(const long *values, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

__attribute__((noipa)) long sum_columns(const long (*matrix)[1000], long rows)
{
	long sum = 0;
	for (long column = 0; column < 1000; column++)
		for (long row = 0; row < rows; row++)
			sum += matrix[row][column];
	return sum;
}

struct body {
	long mass, cold[15];
};

__attribute__((noipa)) long sum_masses(const struct body *bodies, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += bodies[i].mass;
	return sum;
}

int main(void)
{
	return 0;
}
