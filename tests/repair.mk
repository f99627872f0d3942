# make bench-repair   repairs at 11,664 hosts, stage by stage; BENCH=20 for switches of 20 ports

.PHONY: bench-repair

bench-repair: bench-tools $(BUILD)/bench/ask_blocks
	@$(BENCH_PYTHON) tests/bench/repair.py $(BENCH)

$(BUILD)/bench/ask_blocks: tests/bench/ask_blocks.c
	@mkdir -p $(@D)
	@$(COMPILE) -o $@ $< -libumad
