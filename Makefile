# make          build build/funcstat, libfuncstat and its Java binding
# make static   build build/static/funcstat, one file that needs no libraries
# make deps     install what building and testing need (Debian 12 and 13)
# make install  with PREFIX and DESTDIR; also uninstall, and deb
# make demo     show a histogram of a real program
# V=1 prints each command.
# tests/tests.mk has test, lint, bench, soak and fuzz.

VERSION := 0.2.0
OUT ?= build
CLANG ?= clang
OBJCOPY ?= objcopy
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
CFLAGS ?= -O2 -g
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

# On a fresh machine there is no compiler until `make deps` has run.
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null || uname -m)
ARCH := $(if $(filter x86_64%,$(TRIPLET)),x86,arm64)
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers $(if $(CI),-Werror)
DEFINES := -D_GNU_SOURCE -DHAVE_DECL_BASENAME=1 -DFUNCSTAT_VERSION='"$(VERSION)"'
USER_FLAGS := -std=gnu11 $(WARNINGS) $(DEFINES) -Iuser -Iinclude -isystem $(OUT)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -D__TARGET_ARCH_$(ARCH) -Iinclude -Ivmlinux \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
# Each shared library adds mappings, and the kernel's search among them is part of the floor that
# funcstat calibrates on itself. So the small ones are linked in.
SMALL_LIBS := -lpfm -ljson-c -lncursesw -ltinfo -liberty
WRAPS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup
LIBS := -Wl,-Bstatic $(SMALL_LIBS) -Wl,-Bdynamic -lbpf -ldw -lelf -lm -pthread $(if $(filter x86,$(ARCH)),-lZydis) $(WRAPS)

OTHER_ARCH := $(if $(filter arm64,$(ARCH)),%_x86.c,user/backend/%_arm64.c)
SOURCES := $(wildcard user/runtime/*.c) \
	$(filter-out user/runtime/% user/package/% $(OTHER_ARCH),$(wildcard user/*/*.[cS] user/*/*/*.[cS] user/*/*/*/*.[cS]))
OBJECTS := $(SOURCES:%=$(OUT)/%.o)

.PHONY: all deps demo clean
.DELETE_ON_ERROR:
ifndef V
.SILENT:
endif
# A line for each file that is made, unless make was given -s.
SAY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-6s %s\n' $1 $(@:$(OUT)/%=%))

all: $(OUT)/funcstat library java

$(OUT)/funcstat: $(OBJECTS)
	$(call SAY,LINK)
	$(CC) $(CFLAGS) $(PROGRAM_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(OBJECTS): $(OUT)/%.o: % | $(OUT)/funcstat.skel.h
	@mkdir -p $(@D)
	$(call SAY,CC)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(PROGRAM_FLAGS) -MD -MP -c -o $@ $<

$(OUT)/user/view/html/page.S.o: user/view/html/page.html
$(OUT)/user/backend/hooks/image.S.o: $(OUT)/funcstat-hooks.so $(OUT)/funcstat-injected.so
$(OUT)/user/cli/known_work.S.o: $(OUT)/known-work
$(OUT)/user/backend/hooks/image.S.o $(OUT)/user/cli/known_work.S.o: private USER_FLAGS += -Wa,-I$(OUT)

# One unit, as the programs share their maps and handlers.
$(OUT)/funcstat.bpf.o: $(wildcard bpf/*.c bpf/lib/* include/*.h vmlinux/*.h) | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call SAY,BPF)
	$(CLANG) $(BPF_FLAGS) $(addprefix -include ,$(filter %.bpf.c,$^)) -x c -c -o $@.unlinked /dev/null
	$(BPFTOOL) gen object $@ $@.unlinked

$(OUT)/funcstat.skel.h: $(OUT)/funcstat.bpf.o
	{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name funcstat_bpf && echo '// NOLINTEND'; } >$@

deps:
	@tests/deps.sh $(MAKECMDGOALS)

demo: $(OUT)/funcstat
	@echo '$$ funcstat hist libc:getdents64 -- ls -R /usr/include'
	$(SUDO) $(OUT)/funcstat hist libc:getdents64 -o /dev/stderr -- ls -R /usr/include >/dev/null

clean:
	rm -rf $(OUT)

-include $(OBJECTS:.o=.d)
include user/runtime/runtime.mk user/package/package.mk user/package/static.mk
-include tests/tests.mk
