# make bench-paths   how many PathRecord queries SA answers in a second, on one core

.PHONY: bench-paths

bench-paths: $(BUILD)/bench/paths
	@$<

$(BUILD)/bench/paths: $(call objects,tests/bench/paths.c) $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS)

# This test takes the model in place of libibumad, and of the issm device.
$(BUILD)/tests/umad: $(call objects,tests/umad/model.c)
$(BUILD)/tests/umad: private override LDFLAGS += -Wl,--wrap=open
