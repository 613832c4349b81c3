"""The cuda and nccl packs, resolved in NVIDIA's real libraries: `make test-gpu-symbols`.

The name keeps this file out of `make test-real`, whose downloads are smaller.
"""

import json

import pytest
from harness import obsctl, require
from real.inference import DEPS


@pytest.mark.parametrize("name, path", [("cuda", "cuda-compat/libcuda.so.1"),
                                        ("nccl", "lib/libnccl.so.2")])
def test_every_probe_resolves(name, path):
    library = DEPS / "gpu" / path
    require(library.exists(), f"{library} is missing; make test-gpu-symbols installs it")
    pack, = json.loads(obsctl("rules", "coverage", "--json", library).stdout)
    assert pack["pack"] == name and pack["probes"]
    assert [probe["function"] for probe in pack["probes"] if probe["status"] != "placed"] == []
