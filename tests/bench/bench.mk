BENCH := $(OUT)/bench

$(BENCH)/subject: tests/bench/subject.c tests/bench/functions.S | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) -Itests -o $@ $^

$(BENCH)/empty_probes: tests/bench/empty_probes.c $(filter %/links.c.o $(OUT)/user/runtime/% $(OUT)/user/counter/% $(OUT)/user/support/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(call SAY,LINK)
	$(CC) $(USER_FLAGS) -o $@ $^ $(LIBS)

$(BENCH)/marks: tests/bench/marks.c $(OUT)/libfuncstat.a
	@mkdir -p $(@D)
	$(call SAY,BUILD)
	$(CC) -O2 $(WORKLOAD_FLAGS) -Itests -Iinclude -o $@ $^ -lpapi

bench: $(OUT)/funcstat $(BENCH)/subject $(BENCH)/empty_probes $(BENCH)/marks e2e-programs
	@tests/vm/fetch.sh $(CACHE) x86-6.12 x86-7 servers bookworm trixie
	@$(SUDO) env ROUNDS=$(ROUNDS) CACHE=$(abspath $(CACHE)) tests/bench/bench.sh $(OUT) $(ONLY)
