# The BPF object, and the skeleton that embeds it in obsd.

# Clang's BPF target does not know where the distribution keeps <asm/types.h>.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -DOBSD_TARGET_$(MACHINE) \
	$(BPF_CPPFLAGS) -idirafter /usr/include/$(MACHINE)-linux-gnu \
	-Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/gen/obsd.bpf.o: bpf/obsd.bpf.c $(wildcard bpf/*.h) | $(BUILD)/prerequisites
	$(call say,BPF,$<)
	$(Q)$(CLANG) $(BPF_FLAGS) -fdebug-compilation-dir=. -c $< -o $@.full
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/obsd.skel.h: $(BUILD)/gen/obsd.bpf.o
	$(call say,SKEL,$@)
	$(Q)$(BPFTOOL) gen skeleton $< name obsd_bpf >$@

$(BUILD)/obj/daemon/capture/kernel.o: $(BUILD)/gen/obsd.skel.h
