/* touch() faults in 30 pages when called by often(), and 10 when called by seldom(). */
enum { PAGE = 1 << 16 };

static volatile char pages[40][PAGE] __attribute__((aligned(PAGE)));

static void touch(int first, int count)
{
	for (int i = first; i < first + count; i++)
		pages[i][0] = 1;
}

static void often(void)
{
	touch(0, 30);
}

static void seldom(void)
{
	touch(30, 10);
}

int main(void)
{
	often();
	seldom();
	return 0;
}
