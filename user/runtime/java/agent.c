/* The JVMTI agent: weaves the classes that funcstat wants, and restores them once it has gone. */
#include "runtime/java/agent.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	LOOK_US = 20000,
	LONGEST_RESTORING = 250, /* looks */
	JAVA_11 = 0x300b0000,
	UNWOVEN = 0x40 | 0x100 | 0x400 /* bridge, native and abstract methods */
};

jvmtiEnv *tool;
bool only_lists;
static JavaVM *machine;
static char given[2 * AGENT_PATH]; /* "SOCKET,JAR" */
static bool weaves, in_session, dead;

/* The weaver runs on the boot loader's classes, so those are left alone. */
static bool name_class(JNIEnv *java, jobject loader, const char *path, char name[LONGEST_POST])
{
	if (!loader || !path || *path == '[' || after_prefix(path, "jdk/internal/") ||
	    weaver_owns(java, loader))
		return false;
	copy_text(name, path, LONGEST_POST);
	name[strcspn(name, ";")] = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters)
static void on_class(UNUSED jvmtiEnv *own, JNIEnv *java, jclass redefined, jobject loader,
		     const char *path, UNUSED jobject domain, jint size, const unsigned char *bytes,
		     jint *woven_size, unsigned char **woven)
{
	char name[LONGEST_POST];

	if (!LOAD(weaves) || !name_class(java, loader, path, name))
		return;
	bool may_be_wanted = agent_may_want(name);

	if (may_be_wanted && (*woven = weaver_weave(java, name, bytes, &size)))
		*woven_size = size;
	if (!redefined)
		agent_post(may_be_wanted ? POST_COMPLETE : POST_OWNER, name);
}

/* One that is not linked yet does not tell, and is woven to find out. */
static bool has_wanted_method(jclass class, const char *owner)
{
	jmethodID *all;
	jint count;
	bool any = false;

	if (TOOL(GetClassMethods, class, &count, &all))
		return true;
	for (jint i = 0; i < count; i++) {
		char *own, name[2 * LONGEST_POST];
		jint access;

		if (TOOL(GetMethodModifiers, all[i], &access) ||
		    TOOL(GetMethodName, all[i], &own, NULL, NULL))
			continue;
		snprintf(name, sizeof(name), "%s.%s", owner, own);
		if (!(access & UNWOVEN) && *own != '<') {
			agent_post(POST_FUNCTION, name);
			any |= agent_wants(name);
		}
		TOOL(Deallocate, (void *)own);
	}
	TOOL(Deallocate, (void *)all);
	return any;
}

static void transform(JNIEnv *java, jclass class)
{
	char *signature, name[LONGEST_POST], note[2 * LONGEST_POST];
	jboolean modifiable = false;
	jobject loader = NULL;

	if (TOOL(IsModifiableClass, class, &modifiable) || !modifiable ||
	    TOOL(GetClassLoader, class, &loader) ||
	    TOOL(GetClassSignature, class, &signature, NULL))
		return;
	if (name_class(java, loader, signature + (*signature == 'L'), name)) {
		bool may_be_wanted = agent_may_want(name);
		jvmtiError error = may_be_wanted && has_wanted_method(class, name) && !only_lists
					   ? TOOL(RetransformClasses, 1, &class)
					   : JVMTI_ERROR_NONE;

		snprintf(note, sizeof(note),
			 "cannot measure %s: the JVM refused it with JVMTI's error %d", name,
			 error);
		agent_post(error	   ? POST_NOTE
			   : may_be_wanted ? POST_COMPLETE
					   : POST_OWNER,
			   error ? note : name);
	}
	TOOL(Deallocate, (void *)signature);
	JNI(DeleteLocalRef, loader);
}

/* The JVM starts from each one's own bytes, so this also restores them. */
static void transform_loaded(JNIEnv *java)
{
	jclass *all;
	jint count;

	if (TOOL(GetLoadedClasses, &count, &all))
		return;
	JNI(EnsureLocalCapacity, count);
	for (jint i = 0; i < count; i++) {
		transform(java, all[i]);
		JNI(DeleteLocalRef, all[i]);
	}
	TOOL(Deallocate, (void *)all);
}

static void listen_to_classes(bool on)
{
	STORE(weaves, on);
	TOOL(SetEventNotificationMode, on ? JVMTI_ENABLE : JVMTI_DISABLE,
	     JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
	follow_virtual_threads(on);
}

/* The JVM does not know this thread until funcstat has gone. */
static void *await_end(UNUSED void *nothing)
{
	JavaVMAttachArgs own = { JNI_VERSION_1_8, "funcstat" };
	JNIEnv *java;

	while (!agent_is_over())
		usleep(LOOK_US);
	if (!LOAD(dead) &&
	    !(*machine)->AttachCurrentThreadAsDaemon(machine, (void **)&java, &own)) {
		listen_to_classes(false);
		transform_loaded(java);
		(*machine)->DetachCurrentThread(machine);
	}
	agent_leave();
	STORE(in_session, false);
	return NULL;
}

static bool start_watcher(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	STORE(in_session, true);
	if (pthread_create(&thread, NULL, await_end, NULL))
		STORE(in_session, false);
	else
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return LOAD(in_session);
}

static const char *begin_session(JNIEnv *java, int connection, const char *jar)
{
	jint version = 0;

	for (int look = 0; look < LONGEST_RESTORING && LOAD(in_session) && agent_is_over(); look++)
		usleep(LOOK_US);
	if (LOAD(in_session))
		return IN_USE;
	if (!tool || TOOL(GetVersionNumber, &version) || version < JAVA_11)
		return "it takes Java 11 or later, and a JVM that can retransform classes";
	const char *problem = agent_join(connection, &only_lists);

	if (problem)
		return problem;
	if (!weaver_load(java, jar) || (!only_lists && !start_watcher())) {
		agent_leave();
		return "the agent could not start in it";
	}
	if (only_lists) {
		weaver_list_class_path(java);
	} else {
		weaver_calibrate(java);
		listen_to_classes(true);
	}
	transform_loaded(java);
	if (only_lists)
		agent_leave();
	return NULL;
}

/* A JVM that a command starts after funcstat has ended finds nobody. */
static void start(JNIEnv *java)
{
	char *jar = given, *socket = strsep(&jar, ",");
	int connection = jar ? agent_connect(socket) : -1;

	if (connection >= 0)
		agent_answer(connection, begin_session(java, connection, jar));
}

static void on_start(UNUSED jvmtiEnv *own, JNIEnv *java, UNUSED jthread thread)
{
	start(java);
	if (only_lists)
		_exit(0);
}

static void on_death(UNUSED jvmtiEnv *own, UNUSED JNIEnv *java)
{
	STORE(dead, true);
}

static void prepare(JavaVM *own, const char *options)
{
	jvmtiEventCallbacks callbacks = { .VMInit = on_start,
					  .VMDeath = on_death,
					  .ClassFileLoadHook = on_class };

	machine = own;
	copy_text(given, options ?: "", sizeof(given));
	if (tool || (*machine)->GetEnv(machine, (void **)&tool, JVMTI_VERSION_1_2))
		return;
	if (TOOL(AddCapabilities, &(jvmtiCapabilities){ .can_retransform_classes = true }) ||
	    TOOL(SetEventCallbacks, &callbacks, sizeof(callbacks)) ||
	    TOOL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL))
		tool = NULL;
}

/* An error from here would end the JVM. */
JNIEXPORT jint Agent_OnLoad(JavaVM *own, char *options, UNUSED void *reserved)
{
	prepare(own, options);
	if (tool)
		TOOL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
	return JNI_OK;
}

JNIEXPORT jint Agent_OnAttach(JavaVM *own, char *options, UNUSED void *reserved)
{
	JNIEnv *java;

	prepare(own, options);
	if (!(*own)->GetEnv(own, (void **)&java, JNI_VERSION_1_8))
		start(java);
	return JNI_OK;
}
