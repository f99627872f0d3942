DRILLS := $(sort $(wildcard deploy/drills/*.drill))

$(BUILD)/smctl: $(BUILD)/generated/shipped_drills.o

$(BUILD)/generated/shipped_drills.c: $(DRILLS) deploy/drills
	@mkdir -p $(@D)
	@{ echo '#include "smctl/drill/shipped.h"'; \
	   echo 'const struct shipped_drill shipped_drills[] = {'; \
	   for file in $(DRILLS); do \
	       echo "{\"$$(basename $$file .drill)\","; \
	       sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; \
	       echo '},'; \
	   done; \
	   echo '{0}};'; } >$@
