# Linters. clang-tidy's results are kept, so that a second run checks only what changed.

SOURCE_FOLDERS := $(wildcard .ci bpf cli daemon examples lib packaging scripts tests)
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cpp' -o -name '*.hpp' | sort)
SHELL_FILES = $(shell grep -rlIE '^.(!/.*\b(ba)?sh$$| shellcheck shell=)' $(SOURCE_FOLDERS))
FILES ?= $(C_FILES)
JOBS ?= $(shell nproc)
# A sub-make joins the caller's -j if there is one.
PARALLEL = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS)) --no-print-directory

.PHONY: lint lint-format lint-js lint-layers lint-python lint-shell tidy format

lint: ## check formatting, clang-tidy, shell, Python and the folders' dependencies
	@scripts/setup build lint
	@$(MAKE) $(PARALLEL) -k lint-format lint-js lint-layers lint-python lint-shell tidy

lint-format:
	$(Q)clang-format --dry-run -Werror $(C_FILES)

# A Node.js that is not the distribution's does not look where its modules are.
lint-js:
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix lib/render/page

lint-layers:
	$(Q)scripts/check-layers

lint-python:
	$(Q)/usr/bin/python3 -m flake8 tests

lint-shell:
	$(Q)shellcheck -x $(SHELL_FILES)

format: ## format the C sources in place
	$(Q)clang-format -i $(FILES)

tidy: ## run clang-tidy on FILES (default: all)
	@$(MAKE) --no-print-directory -k -s \
		$(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cpp,$(FILES)))

# The product's object files stand for their headers, generated ones included.
TIDY = $(Q)scripts/tidy $< $(OBSD_CPPFLAGS) && mkdir -p $(@D) && touch $@

$(BUILD)/tidy/%.c.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	$(TIDY)

$(BUILD)/tidy/bpf/%.c.ok: bpf/%.c $(wildcard bpf/*.h) .clang-tidy bpf/.clang-tidy
	$(TIDY)

$(BUILD)/tidy/tests/%.c.ok: tests/%.c .clang-tidy tests/programs.clang-tidy
	$(TIDY)

$(BUILD)/tidy/%.cpp.ok: %.cpp .clang-tidy tests/programs.clang-tidy
	$(TIDY)
