// Functions whose code is in more than one symbol, or whose symbol is not their name.
#include <cstdlib>

volatile long sink;

struct Named {
	virtual ~Named() = default;
	long name = 1;
};

struct Shape {
	virtual void draw() = 0;
};

struct Square : Named, Shape {
	void draw() override;
};

void Square::draw()
{
	sink += name;
}

namespace outer
{
namespace
{
__attribute__((noinline)) void hidden(long n)
{
	sink += n;
}
} // namespace
} // namespace outer

extern "C" __attribute__((target_clones("sse4.2", "default"))) void versioned(long n)
{
	sink += n;
}

// Its symbol has no size, and it has no unwind entry.
extern "C" long sizeless(long n);
asm(".text; .globl sizeless; .type sizeless, @function\n"
    "sizeless: test %rdi, %rdi; jz 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret");

int main(int argc, char **)
{
	Square square;
	Shape *volatile shape = &square;
	void (Square::*volatile direct)() = &Square::draw;
	void (*volatile allocate)(void *) = std::free;

	for (int i = 0; i < 6; i++) {
		shape->draw();
		shape->draw();
		(square.*direct)();
		outer::hidden(argc + i);
		versioned(argc);
		sink += sizeless(i % 2);
		allocate(std::malloc(argc));
	}
}
