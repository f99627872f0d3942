# make test-upgrade   builds the last release from the history, and runs it beside this code

LAST_RELEASE := f968c47
RELEASE_FOLDER := build/release-$(LAST_RELEASE)

.PHONY: test-upgrade

# ONLY=test_mixed_cluster runs a part.
test-upgrade:
	@deploy/install-packages build simulate test
	@$(MAKE) all $(BUILD)/tests/count_smps.so $(RELEASE_FOLDER)/build/smd
	SMD_BUILD=$(BUILD) SMD_RELEASE=$(RELEASE_FOLDER) SMD_TESTS=tests/upgrade \
		PYTHONPATH=tests/upgrade python3 -B tests/e2e/run.py $(ONLY)

$(RELEASE_FOLDER)/build/smd:
	@mkdir -p $(RELEASE_FOLDER)
	git archive --output $(RELEASE_FOLDER)/source.tar $(LAST_RELEASE)
	@tar -x -f $(RELEASE_FOLDER)/source.tar -C $(RELEASE_FOLDER)
	@$(MAKE) -C $(RELEASE_FOLDER) BUILD=build SANITIZE= CFLAGS=-O0 all >/dev/null
