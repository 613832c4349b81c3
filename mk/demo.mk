# The demo is built as production code would be: optimised, without frame pointers.

DEMO_COMPILE = $(CC) -O2 -g -fomit-frame-pointer -pthread $(WARNINGS)

.PHONY: demo
demo: ## install what is missing, build, crash a program under obsd and print the report
	@scripts/setup build
	@$(MAKE) $(PARALLEL) all $(BUILD)/demo/server
	@scripts/as-root scripts/demo $(BUILD)

$(BUILD)/demo/libmodel.so: examples/model.c examples/model.h
	$(call say,CC,$<)
	$(Q)$(DEMO_COMPILE) -shared -fPIC $< -o $@

$(BUILD)/demo/server: examples/server.c $(BUILD)/demo/libmodel.so
	$(call say,CC,$<)
	$(Q)$(DEMO_COMPILE) $< -L$(@D) -lmodel -Wl,-rpath,'$$ORIGIN' -o $@
