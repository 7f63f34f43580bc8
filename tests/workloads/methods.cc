/* What C++ adds to the calling convention. */
#include <string>

#include "workload.h"

enum class Mode : unsigned char {
	Read,
	Write = 200
};

struct Base {
	int rows = 3;
};

/* It is small, but its destructor sends it through memory. */
struct Handle {
	long number;
	~Handle()
	{
		number = 0;
		__asm__ volatile("" ::: "memory");
	}
};

struct Table : Base {
	std::string name = "accounts";

	// NOLINTNEXTLINE(performance-unnecessary-value-param): how it is passed is under test
	MEASURED Handle find(const std::string &key, Handle hint, Mode mode, const int &limit) const
	{
		return Handle{ hint.number + rows + limit + (long)key.size() + (long)mode };
	}
};

int main()
{
	Table table;

	return table.find("alice", Handle{ 40 }, Mode::Write, 2).number != 250;
}
