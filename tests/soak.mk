# make soak   SEEDS seeds of the simulation from FIRST_SEED on, in PROCESSES processes. It goes on
#             after a failure, and prints its result even if it is interrupted.

FIRST_SEED ?= 1
SEEDS ?= 100000
PROCESSES ?= $(shell nproc)

# These go to tests/simulation/memory_store.c.
STORE_CALLS := open close load write set_aside_foreign

.PHONY: soak

$(BUILD)/tests/simulation: $(call objects,tests/unit/simulation.c $(wildcard tests/simulation/*.c)) \
        $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcmocka $(STORE_CALLS:%=-Wl,--wrap=store_%)

# A seed allocates much, and tcmalloc does that faster than glibc.
soak:
	@deploy/install-packages build soak
	@$(MAKE) $(BUILD)/tests/simulation
	LD_PRELOAD=libtcmalloc_minimal.so.4 $(BUILD)/tests/simulation $(FIRST_SEED) $(SEEDS) $(PROCESSES)
