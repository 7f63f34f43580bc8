/*
 * The code that funcstat copies into a running Python. It makes a real thread, which can then load
 * the agent with no fear of any lock. It refers to nothing outside itself.
 */
#include <dlfcn.h>

#include "agent_board.h"
#include "runtime/system_calls.h"

static void *load_agent(void *argument)
{
	struct python_entry *entry = argument;
	void *library = entry->open(entry->library, RTLD_NOW);
	void (*enter)(const char *socket) = library ? entry->find(library, entry->name) : NULL;
	const char *problem = enter ? NULL : entry->explain();

	if (enter)
		enter(entry->socket);
	else if (problem)
		copy_text(entry->problem, problem, sizeof(entry->problem));
	return NULL;
}

/* It is first in the file. With no task, it has faulted and only ends. */
__attribute__((section(".text.startup"))) void make_thread(struct python_entry *entry, long task)
{
	unsigned long thread;

	if (task && !(entry->error = entry->create(&thread, NULL, load_agent, entry)))
		entry->detach(thread);
	SYS(exit, 0);
}
