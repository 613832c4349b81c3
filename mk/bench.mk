# `make bench`, or `make bench ROWS="events idle"`. ROWS=--help lists them.

.PHONY: bench

bench: ## measure the cost of watching against its targets (about 7 minutes, on an idle machine)
	@scripts/setup build test bench
	@scripts/conda-env ml $(ML_PACKAGES) >/dev/null
	@$(MAKE) $(PARALLEL) all
	$(Q)OBSD_BUILD=$(abspath $(BUILD)) scripts/as-root env PYTHONPATH=tests \
		/usr/bin/python3 -B -m bench $(ROWS)
