/* Has a virtual thread take its open regions along, from one carrier thread to the next. */
#include <stdarg.h>
#include <string.h>

#include "runtime/java/agent.h"

enum {
	VIRTUAL_THREADS = 44 /* the bit of that capability, which headers before Java 21 lack */
};

static jthread thread_of(va_list arguments)
{
	va_arg(arguments, JNIEnv *);
	return va_arg(arguments, jthread);
}

static void on_mount(jvmtiEnv *own, ...)
{
	va_list arguments;
	void *suspended = NULL;

	va_start(arguments, own);
	jthread thread = thread_of(arguments);

	va_end(arguments);
	if (!TOOL(GetThreadLocalStorage, thread, &suspended) && suspended)
		TOOL(SetThreadLocalStorage, thread, NULL);
	regions_resume(suspended);
}

static void on_unmount(jvmtiEnv *own, ...)
{
	struct suspended *suspended = regions_suspend();
	va_list arguments;

	va_start(arguments, own);
	if (suspended)
		TOOL(SetThreadLocalStorage, thread_of(arguments), suspended);
	va_end(arguments);
}

static void release(const jvmtiExtensionEventInfo *event)
{
	for (jint i = 0; i < event->param_count; i++)
		TOOL(Deallocate, (void *)event->params[i].name);
	TOOL(Deallocate, (void *)event->params);
	TOOL(Deallocate, (void *)event->short_description);
	TOOL(Deallocate, (void *)event->id);
}

void follow_virtual_threads(bool on)
{
	jvmtiCapabilities capabilities = {};
	jvmtiExtensionEventInfo *events;
	jint count;

	((unsigned char *)&capabilities)[VIRTUAL_THREADS / 8] = 1 << VIRTUAL_THREADS % 8;
	if (TOOL(AddCapabilities, &capabilities) || TOOL(GetExtensionEvents, &count, &events))
		return;
	for (const jvmtiExtensionEventInfo *event = events; event < events + count; event++) {
		jvmtiExtensionEvent callback = strstr(event->id, ".VirtualThreadMount") ? on_mount
					       : strstr(event->id, ".VirtualThreadUnmount")
						       ? on_unmount
						       : NULL;

		if (callback) {
			TOOL(SetExtensionEventCallback, event->extension_event_index,
			     on ? callback : NULL);
			TOOL(SetEventNotificationMode, on ? JVMTI_ENABLE : JVMTI_DISABLE,
			     event->extension_event_index, NULL);
		}
		release(event);
	}
	TOOL(Deallocate, (void *)events);
}
