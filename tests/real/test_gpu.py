"""The cuda and nccl packs, on stand-ins. gpu_symbols.py resolves them in the real libraries."""

import pytest
from harness import compile_to, events
from real.inference import PROGRAMS, assert_blames, assert_innocent, library


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    cuda = library(folder / "libcuda.so.1", PROGRAMS / "gpu/cuda.c", "-s")
    nccl = library(folder / "libnccl.so.2", PROGRAMS / "gpu/nccl.c", cuda, "-s")
    return compile_to(folder / "trainer", PROGRAMS / "gpu/trainer.c", nccl, cuda)


def test_a_stream_used_after_its_destroy(db, trainer):
    incident = db.crash(trainer, "stream")
    assert_blames(incident, "use-after-destroy", "CUstream", "cuStreamDestroy_v2", "drop_stream")
    assert incident["verdict"]["confidence"] == "high"


def test_launches_are_recorded_once_enabled(db, trainer):
    incident = db.crash(trainer, "launch", flags=["--enable", "cuda:cuLaunchKernel*"])
    assert_blames(incident, "use-after-destroy", "CUstream", "cuStreamDestroy_v2", "drop_stream")
    assert events(incident["suspects"][0], "use")[-1]["symbol"] == "cuLaunchKernel"


def test_a_collective_after_the_watchdog_aborted_its_communicator(db, trainer):
    incident = db.crash(trainer, "comm")
    abort = assert_blames(incident, "use-after-destroy", "ncclComm", "ncclCommAbort", "watchdog")
    assert abort["tid"] != incident["tid"]


def test_correct_training(db, trainer):
    assert_innocent(db, trainer, flags=["--enable", "cuda:*"])


@pytest.mark.parametrize("adoption", ["cuda:cuDevicePrimaryCtxRetain",
                                      "nccl:ncclCommGetAsyncError"])
def test_the_same_training_needs_its_handles_adopted(db, trainer, adoption):
    db.run(trainer, flags=["--disable", adoption])
    assert db.violations()
