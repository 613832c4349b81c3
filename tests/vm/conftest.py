import shutil

import pytest
from harness import BUILD, require
from vm.guest import MACHINE, Guest


@pytest.fixture(scope="session", autouse=True)
def emulator():
    qemu = MACHINE["qemu"][0]
    require(shutil.which(qemu), f"{qemu} is not installed; `make test-vm` installs it")


@pytest.fixture(scope="session")
def package():
    found = list((BUILD / "deb").glob("obsd_*.deb"))
    require(found, "there is no package; run `make deb`")
    return found[0]


@pytest.fixture(scope="module")
def rdma_guest():
    """Linux 6.1 with the soft-RoCE device rxe0 at `rdma_guest.address`."""
    with Guest("6.1", rdma=True) as guest:
        yield guest


@pytest.fixture
def guest_dir(rdma_guest):
    return rdma_guest.folder()
