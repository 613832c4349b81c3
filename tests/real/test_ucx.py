import pytest
from real.libraries import assert_blames, assert_runs_clean, build


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("ucx") / "tagged", "ucx.c", "ucx")


@pytest.fixture(autouse=True)
def stay_in_the_process(monkeypatch):
    monkeypatch.setenv("UCX_TLS", "self")


def test_an_endpoint_is_used_after_its_worker_is_gone(db, program):
    incident = db.crash(program, "destroyed-worker")

    assert_blames(incident, "parent-destroyed", "ucp_worker", "ucp_worker_destroy", "stop_worker")
    assert incident["suspects"][1]["object"] == "ucp_ep"
    assert incident["handler"] is not None  # libucs prints a backtrace of its own first


@pytest.mark.parametrize("flags", [[], ["--enable", "ucx:*"]], ids=["default", "every-probe"])
def test_reused_endpoints_and_requests_are_no_violation(db, program, flags):
    assert_runs_clean(db, program, "correct", flags=flags)
