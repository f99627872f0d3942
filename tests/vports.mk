# make bench-vports   what 64 virtual functions on each of 648 hosts cost; BENCH=80 for another number

.PHONY: bench-vports

bench-vports: $(BUILD)/bench/vports
	@$< $(BENCH)

$(BUILD)/bench/vports: $(call objects,tests/bench/vports.c) $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcmocka
