// Memory from C++'s library, marked as in objects.c.
#include <memory>
#include <string>
#include <vector>

#define NOINLINE __attribute__((noinline))
enum { BYTES = 4096, TOUCHES = 100000 };

#define USE(name)                                            \
	NOINLINE void use_##name(volatile char *bytes)       \
	{                                                    \
		for (int i = 0; i < TOUCHES + __LINE__; i++) \
			bytes[i % BYTES] = 1;                \
	}
USE(array)
USE(sized)
USE(pushed)
USE(unique)
USE(shared)
USE(text)

namespace
{
struct Page {
	char bytes[BYTES];
};
} // namespace

struct Book {
	std::vector<Page> pages;
	NOINLINE void add()
	{
		pages.emplace_back(); /* site: pushed */
	}
};

int main()
{
	char *array = new char[BYTES]; /* site: array */
	use_array(array);
	delete[] array;
	std::vector<char> sized(BYTES); /* site: sized */
	use_sized(sized.data());
	Book book;
	for (int i = 0; i < 5; i++)
		book.add();
	use_pushed(book.pages.back().bytes);
	auto unique = std::make_unique<Page>(); /* site: unique */
	use_unique(unique->bytes);
	auto shared = std::make_shared<Page>(); /* site: shared */
	use_shared(shared->bytes);
	std::string text(BYTES, 'x'); /* site: text */
	use_text(&text[0]);
}
