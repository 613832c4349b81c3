# libFuzzer targets: each tests/fuzz/fuzz_NAME.c starts from tests/fuzz/seeds/NAME. What it
# learns, and any input that breaks it, stays in $(BUILD)/fuzz/NAME.

FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_PARSERS := $(wildcard lib/base/*.c lib/model/*.c lib/rules/*.c lib/config/*.c)
FUZZ_SEEDS_pack := rules
FUZZ_ARGS_snapshot := -max_len=65536

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)

fuzz: ## fuzz each parser for FUZZ_SECONDS (600); fuzz-pack and the like run one
	@scripts/setup build fuzz
	@$(MAKE) -j1 --no-print-directory $(FUZZ_NAMES:%=fuzz-%)

$(BUILD)/fuzz/obj/%.o: %.c
	$(call say,FUZZ,$<)
	$(Q)$(CLANG) $(OBSD_CPPFLAGS) -std=gnu11 $(FUZZ_FLAGS) -MD -MP -c $< -o $@

$(FUZZ_NAMES:%=$(BUILD)/fuzz/%/fuzzer): $(BUILD)/fuzz/%/fuzzer: \
		$(call objects,fuzz/obj,tests/fuzz/fuzz_%.c $(FUZZ_PARSERS))
	$(call say,LINK,$@)
	$(Q)$(CLANG) $(FUZZ_FLAGS) $^ $(LIB_LDLIBS) -o $@

$(BUILD)/fuzz/snapshot/fuzzer: $(call objects,fuzz/obj, \
	$(wildcard lib/snapshot/*.c lib/report/*.c lib/analysis/*.c lib/resolve/*.c))

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%/fuzzer
	@mkdir -p $(<D)/corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(<D)/ -verbosity=0 \
		-print_final_stats=1 $(FUZZ_ARGS_$*) $(<D)/corpus tests/fuzz/seeds/$* $(FUZZ_SEEDS_$*)

-include $(shell find $(BUILD)/fuzz/obj -name '*.d' 2>/dev/null)
