# make bench-job-routes   what jobs get from their routes, and how long a large start takes to plan

.PHONY: bench-job-routes

bench-job-routes: $(BUILD)/bench/job_routes
	@$<

$(BUILD)/bench/job_routes: $(call objects,tests/bench/job_routes.c) $(BUILD)/libsupport.a $(SMD_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS)
