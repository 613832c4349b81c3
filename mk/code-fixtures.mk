# The files that the unit tests of placement and data flow read.

$(BUILD)/fixtures/elf/code/built: $(wildcard tests/unit/programs/code/*)
	$(call say,GEN,$(@D))
	$(Q)tests/unit/programs/code/build $(@D)

$(addprefix $(BUILD)/unit/test_,plan origin): | $(BUILD)/fixtures/elf/code/built
