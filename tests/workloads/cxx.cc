/* Exceptions, overloads and templates. */
#include <stdexcept>

#include "workload.h"

extern "C" MEASURED int may_throw(int i)
{
	if (i % 10 == 0)
		throw std::runtime_error("every tenth");
	return i;
}

/* It returns from a landing pad, which no jump leads to. */
extern "C" MEASURED int catches(int i)
{
	try {
		may_throw(i);
		return 0;
	} catch (const std::runtime_error &) {
		return 1;
	}
}

static int compare_or_throw(const void *a, const void *b)
{
	if (*static_cast<const int *>(a) + *static_cast<const int *>(b) < 0)
		throw std::runtime_error("through qsort");
	return 0;
}

namespace ns
{
struct Table {
	MEASURED int find(int key) const
	{
		return key + base;
	}
	MEASURED int find(const char *key) const
	{
		return *key + base;
	}
	MEASURED int operator*() const
	{
		return base * 3;
	}
	int base = 0;
};

template <typename T> MEASURED T twice(T value)
{
	return value + value;
}
} // namespace ns

int main()
{
	int caught = 0, sum = 0;
	ns::Table table;

	for (int i = 0; i < 100; i++)
		caught += catches(i);
	for (int i = 0; i < 8; i++) {
		int pair[] = { i % 4 == 3 ? -1 : 1, 0 };

		try {
			qsort(pair, 2, sizeof(*pair), compare_or_throw);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	for (int i = 0; i < 12; i++)
		sum += table.find(i) + (i < 5 ? table.find("") : 0) + (i < 3 ? ns::twice(i) : 0) +
		       (i < 7 ? int(ns::twice(0.5)) : *table);
	printf("caught %d, sum %d\n", caught, sum);
}
