# The tests against Linux's own InfiniBand stack, in a guest under QEMU. See docs/testing.md.
GUEST := $(BUILD)/kernel
GUEST_PACKAGES := build/kernel-packages
GUEST_PROGRAMS := $(BUILD)/smd $(BUILD)/smctl $(GUEST)/fabric $(GUEST)/module/soft_hca.ko
RUN_IN_GUEST = /usr/bin/python3 -B tests/kernel/boot.py $(BUILD) $(GUEST_PACKAGES)
GUEST_TESTS := $(or $(ONLY),$(basename $(notdir $(wildcard tests/kernel/guest/test_*.py))))

.PHONY: test-kernel bench-kernel guest-programs

# ONLY=test_osmtest, or ONLY=test_osmtest.Smd.test_multicast, runs a part.
test-kernel: guest-programs
	@$(MAKE) --keep-going $(if $(word 2,$(GUEST_TESTS)),--output-sync) $(GUEST_TESTS:%=in-guest-%)

# A guest has one processor, so each file gets a guest of its own.
in-guest-%:
	@$(RUN_IN_GUEST) run.py $*

# RUNS=1 measures each fault once.
bench-kernel: guest-programs
	@$(RUN_IN_GUEST) measure.py $(RUNS)

guest-programs:
	@deploy/install-packages build kernel
	@$(MAKE) $(GUEST_PACKAGES)/ready $(GUEST_PROGRAMS)

$(GUEST_PACKAGES)/ready:
	tests/kernel/fetch-packages $(@D)
	@touch $@

$(GUEST)/fabric: $(call objects,$(wildcard tests/kernel/fabric/*.c)) $(BUILD)/libsupport.a \
                 $(BUILD)/libshared.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS)

# Kbuild writes beside the sources, so it gets a copy. It must not inherit this make's variables.
$(GUEST)/module/soft_hca.ko: $(wildcard tests/kernel/module/*) | $(GUEST_PACKAGES)/ready
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@echo "CC tests/kernel/module"
	@env -i PATH="$$PATH" make -s -C $(GUEST_PACKAGES)/usr/src/linux-headers-*-common \
	    O=$$(realpath $(GUEST_PACKAGES)/usr/src/linux-headers-*-amd64) M=$(abspath $(@D)) \
	    CONFIG_DEBUG_INFO_BTF_MODULES= modules
