# make mutants   disables each mechanism that a promise rests on, and shows that a test fails.
#                ONLY=4 runs those of one promise, and ONLY=fence those that have that word.

.PHONY: mutants mutants-run

mutants:
	@deploy/install-packages build mutants
	@$(MAKE) mutants-run

mutants-run: $(call objects,tests/mutants/only.c $(wildcard tests/unit/*.c)) $(BUILD)/libsupport.a \
        $(SMD_ARCHIVES)
	@COMPILE='$(COMPILE)' LINK='$(LINK)' ARCHIVES='$(filter %.a,$^)' LDLIBS='$(LDLIBS) -lcmocka' \
	    python3 -B tests/mutants/run.py --objects $(BUILD)/objects --only '$(ONLY)'
