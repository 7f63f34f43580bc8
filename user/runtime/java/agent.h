/* What the files of the JVMTI agent share. */
#pragma once

#include <jvmti.h>

#include "runtime/agent/session.h"

#define JNI(function, ...) (*java)->function(java __VA_OPT__(, ) __VA_ARGS__)
#define TOOL(function, ...) (*tool)->function(tool __VA_OPT__(, ) __VA_ARGS__)

extern jvmtiEnv *tool;
extern bool only_lists;

/* weaver.c: loads the classes of Methods.java, once. Returns whether they are there. */
bool weaver_load(JNIEnv *java, const char *jar);
void weaver_calibrate(JNIEnv *java);
bool weaver_owns(JNIEnv *java, jobject loader);
/* Returns NULL if the class stays as it is. The JVM frees it. */
unsigned char *weaver_weave(JNIEnv *java, const char *name, const unsigned char *bytes, jint *size);
void weaver_list_class_path(JNIEnv *java);

/* virtual_threads.c */
void follow_virtual_threads(bool on);
