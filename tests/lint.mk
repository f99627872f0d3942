C_FILES := $(shell find base commands fabric routing election sync smd smctl tests -name '*.[ch]')
SCRIPTS = $(shell grep -rlE '^\#!/bin/(ba)?sh|^\# shellcheck shell' .ci deploy tests)
# The module needs the kernel's headers. `make test-kernel` compiles it with -Werror.
TIDY_FILES := $(filter-out tests/kernel/module/%,$(filter %.c,$(C_FILES)))
TIDY_MARKS := $(TIDY_FILES:%.c=$(BUILD)/objects/%.tidy)

.PHONY: lint lint-tidy format

lint:
	@deploy/install-packages build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	tests/check-layers
	python3 -B tests/mutants/run.py --check
	@shellcheck $(SCRIPTS)
	flake8 tests
	@$(MAKE) BUILD=build/lint CFLAGS=-O1 WERROR=-Werror all lint-tidy

lint-tidy: $(TIDY_MARKS)

# The object stands for the source and every header that it includes.
$(BUILD)/objects/%.tidy: $(BUILD)/objects/%.o .clang-tidy
	@echo "TIDY $*.c"
	@clang-tidy --quiet $*.c -- $(LANGUAGE) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@clang-format -i $(C_FILES)
