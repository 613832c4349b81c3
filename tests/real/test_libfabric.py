"""Debian's stripped libfabric, on tcp over loopback. tests/vm/test_rdma.py runs it on verbs."""

import pytest
from harness import events, functions
from real.libraries import UNTHROTTLED, assert_blames, assert_runs_clean, build, only_event

TCP = ["tcp;ofi_rxm", "127.0.0.1"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("libfabric") / "tagged", "libfabric.c", "libfabric")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(monkeypatch, tmp_path):
    """Debian's libfabric loads libinfinipath, whose crash handler leaves a file behind."""
    monkeypatch.chdir(tmp_path)


def test_a_send_on_a_closed_endpoint(db, program):
    incident = db.crash(program, "closed-endpoint", *TCP, flags=UNTHROTTLED)

    ep = assert_blames(incident, "use-after-destroy", "fid_ep", "fi_close(ep)", "close_endpoint")
    assert "open_endpoint" in functions(only_event(ep, "create")["stack"])
    assert "fi_tsend" in {event["symbol"] for event in events(ep, "use")}


def test_a_crash_in_the_handling_of_a_cancelled_receive(db, program):
    incident = db.crash(program, "cancelled-receive", *TCP, flags=UNTHROTTLED)

    assert incident["verdict"]["kind"] == "failed-completion"
    request = incident["suspects"][0]
    post, completion = events(request, "post")[-1], events(request, "complete")[-1]
    assert (post["label"], post["symbol"]) == ("receive", "fi_trecv")
    assert "failed" in completion["flags"]
    assert completion["fields"]["err"] == "FI_ECANCELED"


@pytest.mark.parametrize("flags", [[], ["--enable", "libfabric:*"]], ids=["default", "every-probe"])
def test_a_layered_provider_is_no_violation(db, program, flags):
    assert_runs_clean(db, program, "correct", *TCP, flags=flags)
