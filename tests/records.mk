# This test counts calls of the allocator.
$(BUILD)/tests/many_records: private override LDFLAGS += -Wl,--wrap=free,--wrap=xstrdup
