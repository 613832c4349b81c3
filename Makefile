# Plain `make` builds build/obsd and build/obsctl and installs nothing. The other targets live in
# mk/, one file to a subject; `make help` lists them.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
PKG_CONFIG ?= pkg-config
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin:/sbin"; \
	for tool in /usr/lib/linux-tools/*/bpftool bpftool; do command -v $$tool; done) bpftool)
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

LIB_PACKAGES := libelf libdw sqlite3 zlib liblzma capstone yaml-0.1 jansson
DAEMON_PACKAGES := libbpf libseccomp libcurl libmicrohttpd libsystemd

CFLAGS ?= -O2 -g -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %, \
	$(shell $(PKG_CONFIG) --cflags $(LIB_PACKAGES) $(DAEMON_PACKAGES) 2>/dev/null))
OBSD_CPPFLAGS := -I. -isystem $(BUILD)/gen -D_GNU_SOURCE -DOBSD_VERSION='"$(VERSION)"' \
	$(PACKAGE_CFLAGS)
OBSD_CFLAGS := -std=gnu11 -pthread $(WARNINGS)
LIB_LDLIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIB_PACKAGES)) -liberty -lm -pthread
DAEMON_LDLIBS = $(LIB_LDLIBS) $(shell $(PKG_CONFIG) --libs $(DAEMON_PACKAGES))
COMPILE = $(CC) $(OBSD_CPPFLAGS) $(CPPFLAGS) $(OBSD_CFLAGS) $(CFLAGS) -MD -MP

LIB_SOURCES := $(wildcard lib/*/*.c)
DAEMON_SOURCES := $(wildcard daemon/*.c daemon/*/*.c)
CLI_SOURCES := $(wildcard cli/*.c)
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

say = @printf '  %-6s %s\n' $(1) $(2); mkdir -p $(@D)
Q := $(if $(V),,@)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: $(BUILD)/obsd $(BUILD)/obsctl ## build obsd and obsctl

$(BUILD)/obj/%.o: %.c
	$(call say,CC,$<)
	$(Q)$(COMPILE) -c $< -o $@

$(BUILD)/libobsd.a: $(call objects,obj,$(LIB_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obsd: $(call objects,obj,$(DAEMON_SOURCES)) $(BUILD)/libobsd.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LDLIBS) -o $@

$(BUILD)/obsctl: $(call objects,obj,$(CLI_SOURCES)) $(BUILD)/libobsd.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIB_LDLIBS) -o $@ \
		'-Wl,--export-dynamic-symbol=obsd_doctor_*'

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 16

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/san $(BUILD)/gen -name '*.d' 2>/dev/null)
