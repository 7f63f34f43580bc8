#include "harness.h"

#include "support/diag.h"

int before_each(void **state)
{
	(void)state;
	diag_hold(true);
	return 0;
}

int after_each(void **state)
{
	(void)state;
	return 0;
}
