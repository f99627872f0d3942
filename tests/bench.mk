.PHONY: bench bench-scale bench-tools

# BENCH='2x36 smd' runs a part.
bench: bench-tools
	@SMD_BUILD=$(BUILD) python3 -B tests/bench/compare.py $(BENCH)

bench-scale: bench-tools
	@SMD_BUILD=$(BUILD) python3 -B tests/bench/scale.py

bench-tools:
	@deploy/install-packages build simulate test
	@$(MAKE) all $(BUILD)/bench/count_smps.so $(BUILD)/bench/ask_paths

$(BUILD)/bench/count_smps.so: tests/bench/count_smps.c
	@mkdir -p $(@D)
	@$(COMPILE) -shared -fPIC -o $@ $<

$(BUILD)/bench/ask_paths: tests/bench/ask_paths.c
	@mkdir -p $(@D)
	@$(COMPILE) -o $@ $< -libumad
