# make bench-turns   the loop's longest turn at 11,664 hosts; BENCH=20 for switches of 20 ports

.PHONY: bench-turns

bench-turns: bench-tools $(BUILD)/bench/time_turns.so
	@$(BENCH_PYTHON) tests/bench/turns.py $(BENCH)

$(BUILD)/bench/time_turns.so: tests/bench/time_turns.c
	@mkdir -p $(@D)
	@$(COMPILE) -shared -fPIC -o $@ $<
