# make        build/smd and build/smctl
# make demo   three members on a simulated fabric, and a failover; STAY=1 leaves it up
# make test   the tests; SANITIZE=address or SANITIZE=thread runs them under that sanitizer
# make test-kernel   smd against Linux's own InfiniBand stack, under QEMU
# make test-upgrade  smd beside the last release, built from the history
# make install, make deb: PREFIX and DESTDIR are honoured
# make bench, soak, prove, mutants, fuzz, endurance and others: the long runs, listed in docs/testing.md
# make lint   formatting, clang-tidy, the scripts' linters and the order of the folders

BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

LIBRARIES := libibumad libibmad libibnetdisc libuv libprotobuf-c libconfig sqlite3 openssl jansson smartcols \
             libsystemd libmicrohttpd libcrypt libzstd libcurl
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
            -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-truncation
SANITIZER_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZER_thread := -fsanitize=thread
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/generated $(CPPFLAGS)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) $(CFLAGS) $(SANITIZER_$(SANITIZE)) -pthread
LINK = $(CC) $(CFLAGS) $(SANITIZER_$(SANITIZE)) $(LDFLAGS) -pthread -Wl,--as-needed
LDLIBS = $(shell pkg-config --libs $(LIBRARIES)) -lm

PROTOS := $(wildcard proto/*.proto)
GENERATED := $(PROTOS:%.proto=$(BUILD)/generated/%.pb-c.c)
SHARED_SOURCES := $(wildcard base/*.c commands/*.c fabric/*.c routing/*.c election/*.c sync/*.c)
SMD_SOURCES := $(filter-out smd/main.c,$(wildcard smd/*.c smd/*/*.c))
SMCTL_SOURCES := $(filter-out smctl/main.c,$(wildcard smctl/*.c smctl/*/*.c))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
SMD_ARCHIVES := $(BUILD)/libsmd.a $(BUILD)/libshared.a

.PHONY: all demo clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/smd $(BUILD)/smctl

$(BUILD)/smd: $(call objects,smd/main.c) $(SMD_ARCHIVES)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/smctl: $(call objects,smctl/main.c $(SMCTL_SOURCES)) $(BUILD)/libshared.a
	@echo "LINK $@"
	@$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS)

$(BUILD)/libshared.a: $(call objects,$(SHARED_SOURCES)) $(GENERATED:.c=.o)
$(BUILD)/libsmd.a: $(call objects,$(SMD_SOURCES))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c | $(GENERATED)
	@$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@command -v protoc-c >/dev/null || { echo "Missing packages: run deploy/install-packages build"; exit 1; }
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/generated $<

demo:
	@deploy/install-packages build simulate
	@$(MAKE) all
	@$(BUILD)/smctl drill $(if $(STAY),--stay) demo

clean:
	rm -rf build

include $(wildcard smd/*/*.mk smctl/*/*.mk deploy/*.mk tests/*.mk)
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
