/* The native methods of funcstat.Region. */
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat.h"

#define NATIVE(type, name, ...)                                                                    \
	JNIEXPORT type Java_funcstat_Region_##name(__attribute__((unused)) JNIEnv *java,           \
						   __attribute__((unused)) jclass class,           \
						   ##__VA_ARGS__)

/* Java's own C strings are not UTF-8, so texts come as bytes. */
static char *text_of(JNIEnv *java, jbyteArray bytes)
{
	jsize length = (*java)->GetArrayLength(java, bytes);
	char *text = calloc(length + 1, 1);

	if (!text)
		abort();
	(*java)->GetByteArrayRegion(java, bytes, 0, length, (jbyte *)text);
	return text;
}

/* Returns null, or the error. */
static jstring call_with(JNIEnv *java, int (*function)(const char *), jbyteArray bytes)
{
	char *text = text_of(java, bytes);
	int failed = function(text);

	free(text);
	return failed ? (*java)->NewStringUTF(java, funcstat_error()) : NULL;
}

NATIVE(jlong, create, jbyteArray name)
{
	struct funcstat_region *region = calloc(1, sizeof(*region));

	if (!region)
		abort();
	region->name = text_of(java, name);
	return (jlong)region;
}

NATIVE(void, begin, jlong region)
{
	funcstat_begin((struct funcstat_region *)region);
}

NATIVE(void, end, jlong region)
{
	funcstat_end((struct funcstat_region *)region);
}

NATIVE(jlong, value, jint event)
{
	return (jlong)funcstat_value(event);
}

NATIVE(jstring, tryStart, jbyteArray events)
{
	return call_with(java, funcstat_start, events);
}

NATIVE(jstring, trySave, jbyteArray path)
{
	return call_with(java, funcstat_save, path);
}

NATIVE(void, stop)
{
	funcstat_stop();
}
