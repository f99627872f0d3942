# BENCH='20 36' runs only the fat trees whose switches have that many ports.
.PHONY: bench-largest
bench-largest: bench-tools
	@$(BENCH_PYTHON) tests/bench/largest.py $(BENCH)
