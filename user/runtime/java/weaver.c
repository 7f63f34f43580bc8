/* Calls Methods.java, and gives it and the woven classes their native methods. */
#include <stdio.h>
#include <string.h>

#include "runtime/java/agent.h"

enum {
	ROUNDS = 200, /* of which the quickest is one that has been compiled */
	IDLE_CALLS = 500
};

struct idling {
	JNIEnv *java;
	jmethodID method;
	jint calls;
};

static jobject loader;
static jclass methods;

static void begin(UNUSED JNIEnv *java, UNUSED jclass class, jlong region)
{
	funcstat_begin((struct funcstat_region *)region);
}

static void end(UNUSED JNIEnv *java, UNUSED jclass class, jlong region)
{
	funcstat_end((struct funcstat_region *)region);
}

static void idle(UNUSED JNIEnv *java, UNUSED jclass class, UNUSED jlong region)
{
}

static char *read_text(JNIEnv *java, jbyteArray bytes, char text[LONGEST_POST])
{
	jsize length = JNI(GetArrayLength, bytes);

	length = length < LONGEST_POST ? length : LONGEST_POST - 1;
	JNI(GetByteArrayRegion, bytes, 0, length, (jbyte *)text);
	text[length] = '\0';
	return text;
}

static jlong region(JNIEnv *java, UNUSED jclass class, jbyteArray bytes)
{
	char name[LONGEST_POST];

	agent_post(POST_FUNCTION, read_text(java, bytes, name));
	struct funcstat_region *found = agent_region(name);

	return only_lists ? 0 : (jlong)found;
}

static jboolean may_want(JNIEnv *java, UNUSED jclass class, jbyteArray bytes)
{
	char owner[LONGEST_POST];

	agent_post(POST_OWNER, read_text(java, bytes, owner));
	return agent_may_want(owner);
}

/* After an exception these do nothing, so that one check at the end will do. */
static jobject call(JNIEnv *java, jobject object, const char *name, const char *type,
		    jobject argument)
{
	jmethodID method = JNI(ExceptionCheck)
				   ? NULL
				   : JNI(GetMethodID, JNI(GetObjectClass, object), name, type);

	return method ? JNI(CallObjectMethod, object, method, argument) : NULL;
}

static jobject make(JNIEnv *java, const char *class_name, const char *type, jobject argument)
{
	jclass class = JNI(ExceptionCheck) ? NULL : JNI(FindClass, class_name);
	jmethodID method = class ? JNI(GetMethodID, class, "<init>", type) : NULL;

	return method ? JNI(NewObject, class, method, argument, NULL) : NULL;
}

/* It has no parent, as the program may have another version of ASM. */
static jobject make_loader(JNIEnv *java, const char *jar)
{
	jobject file = make(java, "java/io/File", "(Ljava/lang/String;)V", JNI(NewStringUTF, jar)),
		url = call(java, call(java, file, "toURI", "()Ljava/net/URI;", NULL), "toURL",
			   "()Ljava/net/URL;", NULL);

	return JNI(ExceptionCheck) ? NULL
				   : make(java, "java/net/URLClassLoader",
					  "([Ljava/net/URL;Ljava/lang/ClassLoader;)V",
					  JNI(NewObjectArray, 1, JNI(GetObjectClass, url), url));
}

/* Every class loader leaves names under java to the boot loader. Each release's agent has its own.
 */
static void define_marks(JNIEnv *java, jclass class)
{
	static const JNINativeMethod natives[] = { { "begin", "(J)V", begin },
						   { "end", "(J)V", end } };
	jmethodID write = JNI(GetStaticMethodID, class, "marks", "(Ljava/lang/String;)[B");
	char name[64];

	snprintf(name, sizeof(name), "java/funcstat/Marks%lx", (unsigned long)&methods);
	jbyteArray array =
		write ? JNI(CallStaticObjectMethod, class, write, JNI(NewStringUTF, name)) : NULL;
	jbyte *bytes = JNI(ExceptionCheck) ? NULL : JNI(GetByteArrayElements, array, NULL);
	jclass marks =
		bytes ? JNI(DefineClass, name, NULL, bytes, JNI(GetArrayLength, array)) : NULL;

	if (bytes)
		JNI(ReleaseByteArrayElements, array, bytes, JNI_ABORT);
	if (marks)
		JNI(RegisterNatives, marks, natives, 2);
}

/* Says what has been thrown, and keeps that from the program. */
static bool has_failed(JNIEnv *java, const char *what)
{
	jthrowable thrown = JNI(ExceptionOccurred);
	char note[LONGEST_POST];

	if (!thrown)
		return false;
	JNI(ExceptionClear);
	jstring string = call(java, thrown, "toString", "()Ljava/lang/String;", NULL);
	const char *text = JNI(ExceptionCheck) ? NULL : JNI(GetStringUTFChars, string, NULL);

	snprintf(note, sizeof(note), "cannot measure %s: %s", what,
		 text ?: "the JVM is out of stack or memory");
	agent_post(POST_NOTE, note);
	if (text)
		JNI(ReleaseStringUTFChars, string, text);
	JNI(ExceptionClear);
	return true;
}

bool weaver_load(JNIEnv *java, const char *jar)
{
	static const JNINativeMethod natives[] = { { "region", "([B)J", region },
						   { "mayWant", "([B)Z", may_want },
						   { "idle", "(J)V", idle } };

	if (methods)
		return true;
	jstring name = JNI(NewStringUTF, "funcstat.weaver.Methods");
	jobject own = make_loader(java, jar);
	jclass class = call(java, own, "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", name);

	if (!JNI(ExceptionCheck) && !JNI(RegisterNatives, class, natives, 3))
		define_marks(java, class);
	if (has_failed(java, "any method"))
		return false;
	loader = JNI(NewGlobalRef, own);
	return (methods = JNI(NewGlobalRef, class));
}

static bool call_idle(void *context)
{
	const struct idling *idling = context;
	JNIEnv *java = idling->java;

	JNI(CallStaticVoidMethod, methods, idling->method, idling->calls);
	return !has_failed(java, "the cost of JNI");
}

void weaver_calibrate(JNIEnv *java)
{
	jmethodID method = JNI(GetStaticMethodID, methods, "callIdle", "(I)V");
	struct cost with = agent_least_cost(call_idle, &(struct idling){ java, method, IDLE_CALLS },
					    ROUNDS),
		    without = agent_least_cost(call_idle, &(struct idling){ java, method, 0 },
					       ROUNDS);

	agent_set_mark_cost(&with, &without, IDLE_CALLS);
}

bool weaver_owns(JNIEnv *java, jobject other)
{
	return JNI(IsSameObject, loader, other);
}

unsigned char *weaver_weave(JNIEnv *java, const char *name, const unsigned char *bytes, jint *size)
{
	jmethodID weave = JNI(GetStaticMethodID, methods, "weave", "([B)[B");
	jbyteArray array = JNI(NewByteArray, *size);
	unsigned char *woven = NULL;

	if (array) {
		JNI(SetByteArrayRegion, array, 0, *size, (const jbyte *)bytes);
		array = JNI(CallStaticObjectMethod, methods, weave, array);
	}
	if (has_failed(java, name) || !array ||
	    TOOL(Allocate, *size = JNI(GetArrayLength, array), &woven))
		return NULL;
	JNI(GetByteArrayRegion, array, 0, *size, (jbyte *)woven);
	return woven;
}

void weaver_list_class_path(JNIEnv *java)
{
	JNI(CallStaticVoidMethod, methods, JNI(GetStaticMethodID, methods, "listClassPath", "()V"));
	has_failed(java, "all of the class path");
}
