BENCH := $(OUT)/bench

$(BENCH)/subject: tests/bench/subject.c tests/bench/functions.S | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) -O1 $(WORKLOAD_FLAGS) -Itests -o $@ $^

$(BENCH)/empty_probes: tests/bench/empty_probes.c $(filter %/links.c.o $(OUT)/user/counter/% $(OUT)/user/support/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -o $@ $^ $(LIBS)

bench: $(OUT)/funcstat $(BENCH)/subject $(BENCH)/empty_probes
	@$(SUDO) env ROUNDS=$(ROUNDS) tests/bench/bench.sh $(OUT) $(ONLY)
