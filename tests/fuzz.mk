# make fuzz runs each libFuzzer target in tests/fuzz for FUZZ_SECONDS; FUZZ=NAME runs one. Seeds
# go in tests/fuzz/seeds/NAME.
FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 30
SANITIZER_fuzz := $(SANITIZER_address) -fsanitize=fuzzer-no-link

.PHONY: fuzz fuzz-run

fuzz:
	@deploy/install-packages build fuzz
	@$(MAKE) SANITIZE=fuzz CC=clang CFLAGS='-O1 -g -w' fuzz-run

fuzz-run: $(FUZZ:%=$(BUILD)/fuzzers/%)
	@for name in $(FUZZ); do \
	    mkdir -p $(BUILD)/corpus/$$name; \
	    LSAN_OPTIONS=suppressions=tests/fuzz/libconfig.lsan \
	    $(BUILD)/fuzzers/$$name -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/ \
	        -verbosity=0 -print_final_stats=1 $(BUILD)/corpus/$$name \
	        $$(ls -d tests/fuzz/seeds/$$name 2>/dev/null) || exit 1; \
	done

$(BUILD)/fuzzers/%: $(BUILD)/objects/tests/fuzz/%.o $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS) -lcmocka
