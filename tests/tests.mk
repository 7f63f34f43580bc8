# make test     the tests: here, and in the oldest guests those that need one. ALL=1 runs all
#               everywhere, or with BRIEF=1 in every guest those that need one. ONLY=GLOB and PLACES=... pick some
# make newest-clang  builds with that, and loads its BPF programs in the oldest guest
# make lint     clang-format, clang-tidy, shellcheck and mypy
# make bench    costs beside those of other tools
# make soak     100 million calls, for an exact count and flat memory; Debian's programs with
#               all their functions hooked; hooks that go into busy processes and come out again
#               1,000 times; and all tests in the guests
# make sanitized  the host's tests under ASan and UBSan, which soak runs too
# make fuzz     libFuzzer on the parsers, for FUZZ_SECONDS

CACHE := .cache
# The longest run comes first.
GUESTS := arm64-6.1 x86-6.1 $(if $(ALL),x86-6.12 x86-7)
PLACES ?= host $(GUESTS) unit
FUZZ_SECONDS ?= 60
RUSTC ?= /usr/bin/rustc
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
TEST_FLAGS := $(USER_FLAGS) -Itests
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

.PHONY: sanitized newest-clang soak stage test lint bench fuzz e2e-programs arm64-programs guest-files

# Workloads

W := $(OUT)/workloads
FROM := tests/workloads
WORKLOAD_FLAGS := -g -D_GNU_SOURCE -Iuser $(WARNINGS) -pthread -Wl,-z,now -fomit-frame-pointer $(CPPFLAGS)
SIMPLE_WORKLOADS := $(addprefix $(W)/,plain recursion faults hazards interrupted syscalls ways crowd with_capabilities \
	family loads pointers timed stalls regress sleeper execs limits $(if $(filter x86,$(ARCH)),swaps flags))
NAMES_WORKLOADS := $(addprefix $(W)/,names names-fixed names-static)
LINES_WORKLOADS := $(addprefix $(W)/lines,-O0 -O2 .c .counts $(if $(filter x86,$(ARCH)),-clang-O0 -clang-O2))
BUILDS := -O0 -O2 $(if $(filter x86,$(ARCH)),-clang-O0 -clang-O2)
GIVEN_WORKLOADS := $(addprefix $(W)/given,$(BUILDS)) $(addprefix $(W)/methods,$(BUILDS))
WORKLOADS := $(GIVEN_WORKLOADS) $(LINES_WORKLOADS) $(SIMPLE_WORKLOADS) $(NAMES_WORKLOADS) $(addprefix $(W)/,names.debug names-stripped \
	names-linked tails hot spends spends.c nests.py planted inlining inside handlers $(if $(filter x86,$(ARCH)),inlining-clang) \
	generated-1 generated-2 intrudes regions scribbles cases libplugin.so server server-static libdies.so shapes cxx panics goroutines goroutines-stripped)

$(WORKLOADS): $(wildcard $(FROM)/*.h) | $(W)
$(W): | $(AFTER_DEPS)
	@mkdir -p $@

$(SIMPLE_WORKLOADS): $(W)/%: $(FROM)/%.c
	$(call SAY,BUILD)
	$(CC) -O1 $(WORKLOAD_FLAGS) -o $@ $<

$(W)/names-fixed: LINKING := -fno-pie -no-pie
$(W)/names-static: LINKING := -static -DSTATIC
$(NAMES_WORKLOADS): $(FROM)/names.c $(FROM)/other.c
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) $(LINKING) -o $@ $(filter %.c,$^)

$(W)/names.debug: $(W)/names
	$(OBJCOPY) --only-keep-debug $(W)/names $@

$(W)/names-stripped: $(W)/names
	$(OBJCOPY) --strip-all $(W)/names $@

$(W)/names-linked: $(W)/names.debug
	$(OBJCOPY) --strip-all --add-gnu-debuglink=$(W)/names.debug $(W)/names $@

$(W)/libplugin.so: $(FROM)/plugin.c $(FROM)/plugin.map
	$(call SAY,BUILD)
	$(CC) -O1 $(WORKLOAD_FLAGS) -shared -fPIC -Wl,--version-script=$(FROM)/plugin.map -o $@ $(FROM)/plugin.c

$(W)/server-static: LINKING := -static
$(W)/server $(W)/server-static: $(FROM)/server.c
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) $(LINKING) -o $@ $(FROM)/server.c

$(W)/libdies.so: $(FROM)/dies.c
	$(call SAY,BUILD)
	$(CC) -O1 $(WORKLOAD_FLAGS) -shared -fPIC -o $@ $(FROM)/dies.c

$(W)/shapes: $(FROM)/shapes.c $(FROM)/shapes_$(ARCH).S $(FROM)/shapes.inc
	$(call SAY,BUILD)
	$(CC) -O1 $(WORKLOAD_FLAGS) -o $@ $(filter %.c %.S,$^)

$(filter $(W)/lines-O%,$(LINES_WORKLOADS)): $(W)/lines%: $(FROM)/lines.c
	$(call SAY,BUILD)
	$(CC) $* $(WORKLOAD_FLAGS) $(if $(filter -O0,$*),-gdwarf-4) -o $@ $<

$(W)/lines-clang-O0 $(W)/lines-clang-O2: $(W)/lines-clang%: $(FROM)/lines.c
	$(call SAY,BUILD)
	$(CLANG) $* $(WORKLOAD_FLAGS) $(if $(filter -O2,$*),-gdwarf-4) -o $@ $<

$(filter $(W)/given%,$(GIVEN_WORKLOADS)): $(W)/given%: $(FROM)/given.c
	$(call SAY,BUILD)
	$(if $(findstring clang,$*),$(CLANG),$(CC)) $(*:-clang%=%) $(WORKLOAD_FLAGS) -o $@ $<

$(filter $(W)/methods%,$(GIVEN_WORKLOADS)): $(W)/methods%: $(FROM)/methods.cc
	$(call SAY,BUILD)
	$(if $(findstring clang,$*),$(CLANG)++ -fstandalone-debug,$(CXX)) $(*:-clang%=%) $(WORKLOAD_FLAGS) -o $@ $<

$(W)/lines.c $(W)/spends.c: $(W)/%: $(FROM)/%
	cp $(FROM)/$* $@

$(W)/lines.counts: $(FROM)/lines.c
	rm -f $(OUT)/covered-*
	gcc -D_GNU_SOURCE --coverage -o $(OUT)/covered $(FROM)/lines.c && $(OUT)/covered >/dev/null
	gcov --stdout $(OUT)/covered-lines.gcda | grep -F '/* count */' >$@

$(W)/regions $(W)/scribbles $(W)/cases: $(W)/%: $(FROM)/%.c $(OUT)/libfuncstat.a
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) -Iinclude -o $@ $< $(OUT)/libfuncstat.a

$(W)/tails $(W)/hot $(W)/spends $(W)/planted: $(W)/%: $(FROM)/%.c
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) -o $@ $<

$(W)/handlers: LINKING := -fnon-call-exceptions -static-libstdc++ -static-libgcc
$(W)/intrudes: LINKING := -fnon-call-exceptions
$(W)/cxx $(W)/inlining $(W)/handlers $(W)/intrudes $(W)/inside: $(W)/%: $(FROM)/%.cc
	$(call SAY,BUILD)
	$(CXX) -O2 $(WORKLOAD_FLAGS) $(LINKING) -o $@ $<

$(W)/inlining-clang: $(FROM)/inlining.cc
	$(call SAY,BUILD)
	$(CLANG)++ -O2 $(WORKLOAD_FLAGS) -o $@ $(FROM)/inlining.cc

$(OUT)/generate: $(FROM)/generate.c | $(W)
	$(call SAY,BUILD)
	gcc -O1 $(WARNINGS) -o $@ $<

# The number is the seed.
$(W)/generated-%: $(FROM)/generated.c $(OUT)/generate
	$(call SAY,BUILD)
	$(OUT)/generate $(ARCH) $* | $(CC) -O1 $(WORKLOAD_FLAGS) -no-pie -o $@ $< -x assembler -

$(W)/panics: $(FROM)/panics.rs
	$(call SAY,BUILD)
	$(RUSTC) -O -D warnings $(RUSTFLAGS) -o $@ $(FROM)/panics.rs
	$(OBJCOPY) --strip-debug $@

$(W)/goroutines: $(FROM)/goroutines.go
	$(call SAY,BUILD)
	GOCACHE=$(abspath $(CACHE))/go GOARCH=$(ARCH:x86=amd64) go build -o $@ $(FROM)/goroutines.go

$(W)/goroutines-stripped: $(W)/goroutines
	$(OBJCOPY) --strip-all $(W)/goroutines $@

# Test programs

E2E_OBJECTS := $(patsubst %,$(OUT)/%.o,tests/harness.c $(wildcard tests/e2e/*.c))
UNIT_SOURCES := $(filter-out user/backend/% user/run/% user/cli/% user/top/%,$(SOURCES)) \
	$(filter user/backend/hooks/codegen/% user/backend/hooks/ptrace/% user/top/table.c user/top/columns.c,$(SOURCES))
UNIT_OBJECTS := $(patsubst %,$(OUT)/sanitized/%.o,tests/harness.c $(wildcard tests/unit/*.c) $(UNIT_SOURCES))

$(E2E_OBJECTS): $(OUT)/%.o: % | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call SAY,CC)
	$(CC) $(TEST_FLAGS) $(CPPFLAGS) -g -MD -MP -c -o $@ $<

$(UNIT_OBJECTS): $(OUT)/sanitized/%.o: % | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call SAY,CC)
	$(CC) $(TEST_FLAGS) $(SANITIZE) -DMACHINE_MODEL -g -MD -MP -c -o $@ $<

$(OUT)/e2e: $(E2E_OBJECTS)
	$(call SAY,LINK)
	$(CC) $(LDFLAGS) -o $@ $^ -lcmocka -ljson-c

$(OUT)/unit: $(UNIT_OBJECTS)
	$(call SAY,LINK)
	$(CC) $(SANITIZE) -o $@ $^ -lcmocka $(LIBS)

-include $(E2E_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d)

$(W)/nests.py: $(FROM)/nests.py
	cp $< $@

$(W)/funcstat-static: $(STATIC)/funcstat | $(W)
	cp $< $@

e2e-programs: $(OUT)/funcstat $(OUT)/e2e $(WORKLOADS) $(W)/funcstat-static

# Guests

SYSROOT := $(abspath $(CACHE))/arm64-sysroot
ARM64_LIBS := $(SYSROOT)/usr/lib/aarch64-linux-gnu:$(SYSROOT)/lib/aarch64-linux-gnu
ARM64 := $(if $(filter arm64%,$(PLACES)),arm64-programs)

guest-files: | $(AFTER_DEPS)
	@tests/vm/fetch.sh $(CACHE) $(filter-out unit host,$(PLACES)) $(if $(ARM64),arm64-sysroot) \
		$(if $(filter host,$(PLACES)),prometheus servers bookworm trixie)

arm64-programs: guest-files
	$(MAKE) e2e-programs OUT=$(OUT)/arm64 CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
		OBJCOPY=aarch64-linux-gnu-objcopy \
		CPPFLAGS='-isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/aarch64-linux-gnu' \
		LDFLAGS='-L$(SYSROOT)/usr/lib/aarch64-linux-gnu --sysroot=$(SYSROOT) -Wl,-rpath-link=$(ARM64_LIBS)' \
		RUSTFLAGS='--target aarch64-unknown-linux-gnu --sysroot $(SYSROOT)/usr -C linker=aarch64-linux-gnu-gcc'

# The host's tests use funcstat as it is installed.
stage: all
	rm -rf $(OUT)/stage
	$(MAKE) install PREFIX=$(abspath $(OUT))/stage

test: e2e-programs stage $(OUT)/unit guest-files $(ARM64)
	@ALL='$(ALL)' BRIEF='$(BRIEF)' ONLY='$(ONLY)' tests/run.sh $(OUT) $(CACHE) $(PLACES)

# The BPF object that the newest clang makes, in the oldest guest.
NEWEST = $(lastword $(shell ls /usr/bin | grep -Ex 'clang-[0-9]+' | sort -V))

newest-clang: e2e-programs guest-files
	$(MAKE) $(OUT)/newest/funcstat OUT=$(OUT)/newest CC=$(NEWEST) CLANG=$(NEWEST)
	cp -r $(OUT)/e2e $(W) $(OUT)/newest
	@ONLY='@(kernel_values_*|kernel_spans_*|rows_are_split_by_values|a_key_*|explain_finds_a_mutex*|verify_passes|each_option_loads*)' \
		tests/run.sh $(OUT)/newest $(CACHE) x86-6.1

# ASan cannot start under ulimit -v.
UNSANITIZED := endless_input_and_no_memory_are_errors

# The host's tests of a funcstat that is built with ASan and UBSan. Any report of theirs fails it.
sanitized: e2e-programs stage guest-files
	$(MAKE) $(OUT)/asan/funcstat OUT=$(OUT)/asan PROGRAM_FLAGS='$(SANITIZE)'
	rm -f $(OUT)/asan/report.*
	@ASAN_OPTIONS=detect_leaks=0:disable_coredump=0:verify_asan_link_order=0:log_path=$(abspath $(OUT))/asan/report \
		UBSAN_OPTIONS=log_path=$(abspath $(OUT))/asan/report FIRST_PATH=$(abspath $(OUT))/asan \
		ONLY='$(or $(ONLY),!($(UNSANITIZED)))' tests/run.sh $(OUT) $(CACHE) host
	! cat $(OUT)/asan/report.* 2>/dev/null

soak: e2e-programs stage guest-files
	$(MAKE) sanitized
	$(SUDO) tests/soak.sh $(OUT)
	PATH=$(abspath $(OUT)):$$PATH:/usr/sbin tests/survive.sh
	@ONLY='@(hooks_come_and_go_*|*_is_hooked_under_load|generated_signatures_*)' SOAK=1 tests/run.sh $(OUT) $(CACHE) host
	$(MAKE) test ALL=1 PLACES='arm64-6.1 x86-6.1 x86-6.12 x86-7'

# Linters

C_FILES := $(wildcard bpf/*.c bpf/lib/* include/* vmlinux/* user/*/*.[ch] user/*/*/*.[ch] user/*/*/*/*.[ch] tests/*.[ch] tests/*/*.[ch] tests/*/*.cc \
	tests/*/*/*.c tests/*/*/*.cc)
TIDIED := $(patsubst %,$(OUT)/tidied/%,$(filter %.c %.cc,$(C_FILES)))

$(TIDIED): $(OUT)/tidied/%: % .clang-tidy $(filter %.h,$(C_FILES)) | $(OUT)/funcstat.skel.h
	@mkdir -p $(@D)
	$(call SAY,TIDY)
	@clang-tidy --quiet $< -- $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(if $(filter %.cc,$<),$(WARNINGS),$(TEST_FLAGS) $(JNI_FLAGS))) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

$(OUT)/tidied/tests/unit/%: private TEST_FLAGS += -DMACHINE_MODEL

lint: $(TIDIED)
	clang-format --dry-run --Werror $(C_FILES) $(wildcard $(JAVA)/*.java $(FROM)/*.java)
	tests/layers.sh
	mypy --strict --no-error-summary --cache-dir=$(OUT)/mypy user/runtime/python/helpers.py
	shellcheck .ci/run tests/*.sh tests/*/*.sh $(PACKAGE)/*.bash $(PACKAGE)/*.sh
	test -z "$$(gofmt -l $(FROM))"

# Fuzzing

$(OUT)/fuzz: tests/fuzz/parsers.c $(UNIT_SOURCES) | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CLANG) $(TEST_FLAGS) $(SANITIZE) -fsanitize=fuzzer -O1 -g -o $@ $^ $(LIBS)

fuzz: $(OUT)/fuzz $(W)/plain $(W)/given-O2
	@mkdir -p $(OUT)/corpus && { printf '\0' && cat $(W)/plain; } >$(OUT)/corpus/elf
	@{ printf '\2' && tail -2 tests/e2e/schema-1.json; } >$(OUT)/corpus/run
	@printf '\4%s' 'str(request->uri.data, *(u8 *)(arg0 + 8)) == "a" || log2(pair.left) > -e' >$(OUT)/corpus/expression
	$(OUT)/fuzz -max_total_time=$(FUZZ_SECONDS) -dict=tests/fuzz/words.dict \
		-artifact_prefix=$(OUT)/ $(OUT)/corpus

-include tests/bench/bench.mk
