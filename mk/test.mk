# `make test`. The build runs in a sub-make, because this one looked for tools and libraries before
# they were installed.

PYTEST = OBSD_BUILD=$(abspath $(BUILD)) scripts/as-root --if-possible /usr/bin/python3 -m pytest -q

.PHONY: test test-unit test-programs

test: ## install what is missing, build, and run the unit and end-to-end tests
	@scripts/setup build test $(basename $(notdir $(wildcard scripts/packages/corpus.txt)))
	@$(MAKE) $(PARALLEL) all unit-tests
	@$(MAKE) -j1 --no-print-directory -k test-unit test-programs

test-unit: unit-tests ## run the unit tests, which need no root
	@scripts/run-unit-tests $(UNIT_TESTS)

test-programs: all
	$(Q)$(PYTEST) $(wildcard tests/cli tests/e2e tests/corpus)

.PHONY: test-soak
test-soak: all ## the long forms: 200 kills, a loop of 10,000 crashes, the corpus 20 times
	$(Q)OBSD_SOAK=1 OBSD_CORPUS_RUNS=20 $(PYTEST) tests/e2e/test_faults.py tests/corpus
