BENCH_PYTHON = SMD_BUILD=$(BUILD) SMD_PATIENCE=1200 PYTHONPATH=tests/e2e python3 -B

.PHONY: bench bench-jobs bench-partitions bench-scale bench-clients bench-tools

# BENCH='2x36 smd' runs a part.
bench: bench-tools
	@$(BENCH_PYTHON) tests/bench/compare.py $(BENCH)

bench-scale: bench-tools
	@$(BENCH_PYTHON) tests/bench/scale.py

# BENCH='648 10' runs one size, for that many seconds.
bench-clients: bench-tools
	@$(BENCH_PYTHON) tests/bench/clients.py $(BENCH)

# BENCH='stream 10' runs one part, for that many seconds.
bench-jobs: bench-tools
	@$(BENCH_PYTHON) tests/bench/jobs.py $(BENCH)

bench-partitions: bench-tools
	@$(BENCH_PYTHON) tests/bench/partitions.py

.PHONY: bench-audit bench-history
bench-audit bench-history: bench-%: $(BUILD)/bench/%
	@$<

$(BUILD)/bench/audit $(BUILD)/bench/history: $(BUILD)/bench/%: $(BUILD)/objects/tests/bench/%.o \
        $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS)

bench-tools:
	@deploy/install-packages build simulate test
	@$(MAKE) all $(BUILD)/tests/count_smps.so $(BUILD)/bench/ask_paths

$(BUILD)/bench/ask_paths: tests/bench/ask_paths.c
	@mkdir -p $(@D)
	@$(COMPILE) -o $@ $< -libumad

# BENCH='FILE...' adds topologies.
.PHONY: bench-adaptive
bench-adaptive: all
	@$(BENCH_PYTHON) tests/bench/adaptive.py $(BENCH)

# BENCH=648 runs a smaller fabric.
.PHONY: bench-page
bench-page: bench-tools
	@$(BENCH_PYTHON) tests/bench/page.py $(BENCH)

# BENCH='20 kill-master' plays one drill, that many times.
.PHONY: bench-faults
bench-faults: bench-tools
	@$(BENCH_PYTHON) tests/bench/faults.py $(BENCH)

# BENCH='FILE...' compares smd with OpenSM on those topologies instead.
.PHONY: bench-routes
bench-routes: bench-tools
	@$(BENCH_PYTHON) tests/bench/routes.py $(BENCH)
