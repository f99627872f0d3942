UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
SUPPORT_ARCHIVE := $(BUILD)/libsupport.a

.PHONY: test test-unit test-e2e

test:
	@deploy/install-packages build simulate test
	@$(MAKE) all $(UNIT_TESTS)
	@$(MAKE) test-unit
	@$(MAKE) test-e2e

test-unit: $(UNIT_TESTS)
	@$(MAKE) --keep-going --output-sync $(UNIT_TESTS:%=%.run)

$(BUILD)/tests/%.run: $(BUILD)/tests/%
	$<

# ONLY=test_failover, or ONLY=test_failover.Handover, runs a part. The tests wait for timers about
# half of the time, so more of them run at once than there are cores.
WORKERS ?= 3
test-e2e: all $(BUILD)/tests/count_smps.so build/axe-core/axe.min.js
	SMD_BUILD=$(BUILD) SMD_WORKERS=$(WORKERS) python3 -B tests/e2e/run.py $(ONLY)

# The page's tests check it with axe-core, which Debian does not have.
build/axe-core/axe.min.js:
	@mkdir -p $(@D)
	cd $(@D) && tar -xmf "$$(npm pack --silent axe-core@4.10.3)" --strip-components=1 package/$(@F)

# It is preloaded into other builds' programs too, so it has no sanitizer.
$(BUILD)/tests/count_smps.so: tests/e2e/count_smps.c
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) $(CFLAGS) -shared -fPIC -o $@ $<

$(SUPPORT_ARCHIVE): $(call objects,$(wildcard tests/support/*.c))

$(BUILD)/tests/%: $(BUILD)/objects/tests/unit/%.o $(SUPPORT_ARCHIVE) $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcmocka

# The files that walk the device tables are built again, with two more rows.
WITH_VENDOR_ROWS := -iquote tests/vendor_rows -include tests/vendor_rows/rows.h
VENDOR_ROW_OBJECTS := $(BUILD)/objects/tests/unit/vendor_rows.o \
	$(patsubst %,$(BUILD)/objects/vendor_rows/%.o,fabric/device_tables smd/sweep/tables \
	smd/sweep/table_reads smd/sa/tables)

$(BUILD)/objects/tests/unit/vendor_rows.%: LANGUAGE += $(WITH_VENDOR_ROWS)

$(BUILD)/objects/vendor_rows/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE) $(WITH_VENDOR_ROWS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/vendor_rows: $(VENDOR_ROW_OBJECTS) $(SUPPORT_ARCHIVE) $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcmocka

MINUTES ?= 20
.PHONY: endurance
endurance:
	@$(MAKE) SANITIZE=address all
	SMD_BUILD=build/address python3 -B tests/e2e/endurance.py $(MINUTES)

.PHONY: soak-adaptive
soak-adaptive: $(BUILD)/tests/adaptive_damage
	$< 1 1000
