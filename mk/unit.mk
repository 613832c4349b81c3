# Unit tests: each tests/unit/test_*.c is one cmocka program, built with ASan and UBSan against
# everything that needs no kernel. The other C files in tests/unit are shared by all of them.

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_MAINS := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_MAINS))
UNIT_SOURCES := $(LIB_SOURCES) $(wildcard daemon/history/*.c daemon/export/*.c) \
	daemon/capture/errands.c \
	$(filter-out $(UNIT_MAINS),$(wildcard tests/unit/*.c))

$(BUILD)/san/%.o: %.c
	$(call say,SAN,$<)
	$(Q)$(COMPILE) $(SANITIZE) -c $< -o $@

$(BUILD)/libobsd-san.a: $(call objects,san,$(UNIT_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/san/tests/unit/%.o $(BUILD)/libobsd-san.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(SANITIZE) $^ $(DAEMON_LDLIBS) -lcmocka -o $@

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
