# Plain `make` installs nothing. When something is missing it stops with one line, before the
# compiler can say the same in fifty.

HASH := \#
missing_tool = $(shell command -v $(firstword $(1)) >/dev/null || echo $(notdir $(firstword $(1))))
missing_library = $(shell $(PKG_CONFIG) --exists $(1) 2>/dev/null || echo $(1))
missing_header = $(shell echo '$(HASH)include <$(1)>' | $(CC) $(CPPFLAGS) -E - >/dev/null 2>&1 || echo $(1))

MISSING = $(strip $(foreach tool,CC CLANG BPFTOOL PKG_CONFIG,$(call missing_tool,$($(tool)))) \
	$(foreach library,$(LIB_PACKAGES) $(DAEMON_PACKAGES),$(call missing_library,$(library))) \
	$(call missing_header,uthash.h))
stop_if_missing = $(if $(1),$(error Missing $(1): run 'scripts/setup build' to install what the build needs))

$(BUILD)/prerequisites:
	$(call stop_if_missing,$(MISSING))
	@mkdir -p $(@D) && touch $@

$(call objects,obj,$(LIB_SOURCES) $(DAEMON_SOURCES) $(CLI_SOURCES)): | $(BUILD)/prerequisites
