# make bench-wire   bringup, repair and failover in the model, with the delays of real switches
# BENCH='2000 slow smp_window=64' chooses sizes, sets of delays and settings.

.PHONY: bench-wire

bench-wire: $(BUILD)/bench/wire
	@$< $(BENCH)

$(BUILD)/bench/wire: $(call objects,tests/bench/wire.c) $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS)
