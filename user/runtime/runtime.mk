# libfuncstat, its Java binding, the hook runtime, and the agents for Java and Python.

LIBRARY_SOURCES := $(wildcard user/runtime/*.c user/runtime/libfuncstat/*.c)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%=$(OUT)/library/%.o)
LIBRARIES := $(addprefix $(OUT)/libfuncstat,.a .so.1 .so)
# A thread's end runs its code, so it is never unloaded.
SHARED := -shared -Wl,-z,now,-z,nodelete,-z,defs

.PHONY: library java
library: $(LIBRARIES)

$(LIBRARY_OBJECTS): $(OUT)/library/%.o: % | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,CC)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -O2 -fPIC -fvisibility=hidden -MD -MP -c -o $@ $<

# One object with only the public names, so that no other can clash with a program's.
$(OUT)/libfuncstat.o: $(LIBRARY_OBJECTS)
	$(call SAY,LINK)
	$(CC) -r -nostdlib -o $@ $^
	$(OBJCOPY) --localize-hidden $@

$(OUT)/libfuncstat.a: $(OUT)/libfuncstat.o
	$(AR) rcs $@ $<

$(OUT)/libfuncstat.so.1: $(OUT)/libfuncstat.o
	$(call SAY,BUILD)
	$(CC) $(LDFLAGS) $(SHARED) -Wl,-soname,libfuncstat.so.1 -o $@ $<

$(OUT)/libfuncstat.so: $(OUT)/libfuncstat.so.1
	ln -sf libfuncstat.so.1 $@

-include $(LIBRARY_OBJECTS:.o=.d)

# It runs between any two instructions of a program, so it takes none of the user's CFLAGS.
HOOK_FLAGS := -O2 -fPIC -fvisibility=hidden -ffreestanding -mgeneral-regs-only -fno-stack-protector \
	-ftls-model=initial-exec -fasynchronous-unwind-tables -U_FORTIFY_SOURCE $(if $(filter arm64,$(ARCH)),-mno-outline-atomics)

HOOK_SOURCES := $(wildcard user/runtime/hooks/*.[chS] user/runtime/*.h include/*.h)

$(OUT)/funcstat-hooks.so: $(HOOK_SOURCES) $(wildcard user/runtime/hooks/preloaded/*) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(USER_FLAGS) $(HOOK_FLAGS) $(SHARED) -nostdlib -Wl,-z,initfirst,--eh-frame-hdr,-S \
		-o $@ $(filter %.c %.S,$^) -lgcc
	$(OBJCOPY) --globalize-symbol=__jit_debug_descriptor --globalize-symbol=__jit_debug_register_code $@

# For a running process. funcstat copies it there as it is, so it must have no relocation.
$(OUT)/funcstat-injected.so: $(HOOK_SOURCES) $(wildcard user/runtime/hooks/injected/*) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(USER_FLAGS) $(HOOK_FLAGS) -DINJECTED $(SHARED) -nostdlib -Wl,-e,run_remote_call,-z,noseparate-code,--eh-frame-hdr,-S \
		-o $@ $(filter %.c %.S,$^) -lgcc
	! readelf --relocs $@ | grep ' R_'

# What doctor --verify measures. Its counts depend on how it is compiled.
$(OUT)/known-work $(OUT)/static/known-work: user/runtime/known/work.c user/runtime/known/work.h $(OUT)/libfuncstat.a
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) -O1 $(LDFLAGS) $(if $(findstring /static/,$@),-static,-Wl,-z,now) -Wl,-S -pthread -o $@ $(filter-out %.h,$^)

JAVA := user/runtime/java
JDK = $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_FLAGS = -isystem $(JDK)/include -isystem $(JDK)/include/linux
ASM ?= /usr/share/java/asm.jar
JAVA_FILES := $(addprefix $(OUT)/java/,funcstat.jar funcstat-weaver.jar libfuncstat-jni.so)

java: $(JAVA_FILES)

$(OUT)/java/libfuncstat-jni.so: $(JAVA)/jni.c $(OUT)/libfuncstat.so
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(USER_FLAGS) $(JNI_FLAGS) $(CFLAGS) $(LDFLAGS) -fPIC $(SHARED) -o $@ $< \
		-L$(OUT) -lfuncstat -Wl,-rpath,'$$ORIGIN/..'

# The weaver has its own ASM and its own class loader, as the program may have another version.
$(OUT)/java/funcstat.jar $(OUT)/java/funcstat-weaver.jar &: $(wildcard $(JAVA)/*.java) $(JAVA)/manifest | $(filter deps,$(MAKECMDGOALS))
	rm -rf $(OUT)/classes && mkdir -p $(OUT)/classes $(OUT)/java
	$(call SAY,JAVAC)
	javac --release 11 -XDstringConcat=inline -Xlint:all,-path $(if $(CI),-Werror) -cp $(ASM) -d $(OUT)/classes $(filter %.java,$^)
	cp $(ASM) $(OUT)/java/funcstat-weaver.jar
	jar --update --file $(OUT)/java/funcstat-weaver.jar -C $(OUT)/classes funcstat/weaver
	rm -r $(OUT)/classes/funcstat/weaver
	jar --create --file $(OUT)/java/funcstat.jar --manifest $(JAVA)/manifest -C $(OUT)/classes .

# funcstat carries these. Each has libfuncstat's marks, with a session in place of a process's own arena.
AGENT_SOURCES := $(wildcard user/runtime/agent/*.c) user/runtime/agent/exports.map \
	$(filter-out %/alone.c %/process.c %/save.c,$(wildcard user/runtime/libfuncstat/*.c)) \
	$(wildcard user/runtime/*.h user/runtime/agent/*.h user/runtime/libfuncstat/*.h include/*.h)
AGENT_FLAGS = $(USER_FLAGS) $(CPPFLAGS) -O2 -fPIC -fvisibility=hidden $(LDFLAGS) -shared -s \
	-Wl,-z,now,-z,nodelete,-z,defs,--version-script=user/runtime/agent/exports.map
AGENTS := $(addprefix $(OUT)/agents/,java.so python.so python-entry.bin) $(OUT)/java/funcstat-weaver.jar

$(OUT)/agents/java.so: $(AGENT_SOURCES) $(filter-out %/jni.c,$(wildcard $(JAVA)/*.[ch])) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(AGENT_FLAGS) $(JNI_FLAGS) -o $@ $(filter %.c,$^)

$(OUT)/agents/python.so: $(AGENT_SOURCES) $(filter-out %/entry.c,$(wildcard user/runtime/python/*.*)) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(AGENT_FLAGS) -Wa,-Iuser -o $@ $(filter %.c %.S,$^)

$(OUT)/agents/python-entry.bin: user/runtime/python/entry.c $(AGENT_SOURCES) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) $(USER_FLAGS) $(HOOK_FLAGS) $(if $(filter arm64,$(ARCH)),-mcmodel=tiny) -nostdlib -static -Wl,-e,make_thread -o $@.elf $<
	! readelf --sections $@.elf | grep -E '\.(rodata|data|bss|got)'
	$(OBJCOPY) -O binary -j .text $@.elf $@

$(OUT)/user/backend/agents/images.S.o: $(AGENTS)
$(OUT)/user/backend/agents/images.S.o: private USER_FLAGS += -Wa,-I$(OUT)
