# Tests against real libraries, from Debian and conda-forge.

ML_PACKAGES := 'libtensorflow=2.19.1=cpu*' 'onnxruntime-cpp=*=*cpu'
GPU_PACKAGES := cuda-compat-impl nccl

.PHONY: test-real test-gpu-symbols

test-real: ## install the real libraries, and test the shipped packs on them
	@scripts/setup build test inference $(basename $(notdir $(wildcard scripts/packages/real.txt)))
	@scripts/conda-env ml $(ML_PACKAGES) >/dev/null
	@$(MAKE) $(PARALLEL) all
	$(Q)$(PYTEST) tests/real

# The download is too large for CI. Nothing in these libraries is run, so no GPU is needed.
test-gpu-symbols: ## resolve the CUDA and NCCL packs in NVIDIA's real libraries
	@scripts/setup build test
	@scripts/conda-env gpu $(GPU_PACKAGES) >/dev/null
	@$(MAKE) $(PARALLEL) all
	$(Q)$(PYTEST) tests/real/gpu_symbols.py
