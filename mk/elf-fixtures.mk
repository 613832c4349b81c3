# The files that the unit tests of lib/resolve read.

$(BUILD)/fixtures/elf/dwz.so: $(wildcard tests/unit/programs/elf/*)
	$(call say,GEN,$(@D))
	$(Q)tests/unit/programs/elf/build $(@D)

$(addprefix $(BUILD)/unit/test_,elf_file elf_damage symbolize unwind): | $(BUILD)/fixtures/elf/dwz.so
