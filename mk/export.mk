# The sinks and metrics, against the receivers' own software: Prometheus from Debian, the OTLP
# message definitions from conda-forge, and Sentry's Spotlight and Grafana's types from npm.

.PHONY: test-export

test-export: ## install what is missing, and test metrics and sinks against real receivers
	@scripts/setup build test export browser
	@scripts/conda-env otlp opentelemetry-proto=1.45.1 >/dev/null
	@tests/export/node/install
	@$(MAKE) $(PARALLEL) all
	$(Q)$(PYTEST) tests/export
