/* fib(15) is 1,973 calls. descend() goes as deep as the argument says, or 200. */
#include "workload.h"

MEASURED long fib(long n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

MEASURED long descend(long n)
{
	return n ? descend(n - 1) + 1 : 0;
}

int main(int argc, char **argv)
{
	printf("%ld %ld\n", fib(15), descend(number(argc, argv, 1, 200) - 1));
}
