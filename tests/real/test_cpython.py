"""Debian's Python, embedded. The crash at exit is that of protobuf 3.2 to 3.6."""

import subprocess

import pytest
from harness import OBSCTL, events, functions, wait_for
from real.libraries import UNMAP_FREED, assert_runs_clean, build


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpython")
    build(folder / "pools.so", "python_pools.cpp", "python3", "-shared", "-fPIC")
    return build(folder / "host", "python_host.c", "python3-embed")


@pytest.fixture(autouse=True)
def module_path(monkeypatch, host):
    monkeypatch.setenv("PYTHONPATH", str(host.parent))
    monkeypatch.setenv("PYTHONHOME", "/usr")


def finalizers():
    """The calls that one Py_Finalize makes: before 3.13 it jumps to Py_FinalizeEx."""
    nests = subprocess.call(["pkg-config", "--atleast-version=3.13", "python3"]) != 0
    return ["Py_Finalize", "Py_FinalizeEx"] if nests else ["Py_Finalize"]


def assert_explains_the_exit(incident):
    assert incident["verdict"]["kind"] == "exit-order"
    assert "pool_map" in incident["verdict"]["summary"]
    calls = finalizers()
    assert {"pool_dealloc", *calls[1:], "stop_python"} <= set(functions(incident["backtrace"]))
    phases = [phase["symbol"] for phase in incident["phases"]]
    assert phases[phases.index("exit"):] == ["exit", *calls]


def test_finalizing_from_an_exit_handler_uses_a_destroyed_static(db, host):
    incident = db.crash(*UNMAP_FREED, host, "at-exit")

    assert_explains_the_exit(incident)
    assert incident["outcome"] == "killed"


def test_the_same_fault_hangs_in_the_second_of_two_handlers(db, host, cgroup):
    run = cgroup.spawn(OBSCTL, "run", "--db", db.path, "--hang-timeout", "300ms", "--",
                       *UNMAP_FREED, host, "at-exit-hang")
    wait_for(lambda: db.obsctl("list").returncode == 0, "the hang to be reported")
    (incident,) = db.incidents()

    assert_explains_the_exit(incident)
    assert incident["outcome"] == "hung"
    assert run.poll() is None


def test_a_call_into_python_after_it_was_finalized(db, host):
    incident = db.crash(host, "finalized")

    python = incident["suspects"][0]
    assert (incident["verdict"]["kind"], python["object"]) == ("use-after-destroy", "interpreter")
    endings = events(python, "destroy")
    assert [ending["symbol"] for ending in endings] == finalizers()
    assert "stop_python" in functions(endings[0]["stack"])
    assert events(python, "use")[-1]["symbol"] == "PyGILState_Ensure"


def test_starting_again_and_finalizing_twice_are_no_violation(db, host):
    assert_runs_clean(db, host, "correct")


def test_a_crash_in_a_running_python_is_not_blamed_on_it(db):
    incident = db.crash("/usr/bin/python3", "-c", "import ctypes; ctypes.string_at(1)")

    assert incident["verdict"]["kind"] == "null-dereference"
    assert "cpython" in incident["coverage"]["packs"]
