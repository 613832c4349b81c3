# Tests in QEMU guests: other kernels, systemd, soft-RoCE and arm64. None of them needs root.

VM_PYTEST := /usr/bin/python3 -m pytest -q
ARM64 := $(abspath $(BUILD))/arm64

.PHONY: test-vm test-vm-arm64

test-vm: ## test on Debian's 6.1 and 6.12 kernels, under systemd and on soft-RoCE, in QEMU
	@scripts/setup build test deb vm $(basename $(notdir $(wildcard scripts/packages/real.txt)))
	@$(MAKE) $(PARALLEL) deb
	$(Q)OBSD_BUILD=$(abspath $(BUILD)) $(VM_PYTEST) tests/vm

test-vm-arm64: ## cross-build for arm64 and run the core crash tests there, in QEMU
	@scripts/setup build test vm-arm64
	$(Q)sysroot=$$(tests/vm/fetch sysroot arm64) && \
		PKG_CONFIG_SYSROOT_DIR=$$sysroot \
		PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
		BPF_CPPFLAGS="-idirafter $$sysroot/usr/include/aarch64-linux-gnu" \
		$(MAKE) $(PARALLEL) install BUILD=$(ARM64) PREFIX=$(ARM64)/prefix \
		CC="aarch64-linux-gnu-gcc --sysroot=$$sysroot" AR=aarch64-linux-gnu-ar
	$(Q)OBSD_VM_ARCH=arm64 OBSD_BUILD=$(ARM64)/prefix/bin $(VM_PYTEST) tests/vm/test_kernels.py
