"""Debian's stripped rdma-core and libfabric on soft-RoCE."""

from pathlib import Path

import pytest
from harness import events, functions
from real.libraries import (UNMAP_FREED, UNTHROTTLED, assert_blames, assert_runs_clean, build,
                            only_event)


@pytest.fixture(scope="module")
def verbs(rdma_guest):
    source = Path(__file__).parent / "programs/verbs.c"
    return build(rdma_guest.folder() / "provider", source, "libibverbs")


@pytest.fixture
def guest_db(rdma_guest):
    return rdma_guest.database()


def assert_explains_the_flush(incident):
    """The wr_id was posted as a receive, and its queue pair then went to the error state."""
    assert incident["verdict"]["kind"] == "failed-completion"
    assert "poll_one" in functions(incident["backtrace"])
    request = incident["suspects"][0]
    assert request["object"] == "wr_id"
    post = events(request, "post")[-1]
    assert (post["label"], post["symbol"]) == ("receive", "ibv_post_recv")
    assert "post_receives" in functions(post["stack"])

    qp = next(suspect for suspect in incident["suspects"] if suspect["object"] == "ibv_qp")
    flush = events(qp, "use")[-1]
    assert (flush["symbol"], flush["fields"]) == ("ibv_modify_qp", {"state": "ERR"})
    assert "shut_down" in functions(flush["stack"])
    return request


def test_a_flushed_receive_is_taken_for_a_send(guest_db, verbs):
    incident = guest_db.crash(verbs, "flushed-receive", flags=UNTHROTTLED)

    completion = events(assert_explains_the_flush(incident), "complete")[-1]
    assert "failed" in completion["flags"]
    assert completion["fields"]["status"] == "WR_FLUSH_ERR"
    assert completion["fields"]["opcode"].startswith("SEND (")
    # A hundred empty polls came just before the receives were posted.
    polls = [event for event in incident["latest_events"] if event["symbol"] == "ibv_poll_cq"]
    assert sum(event["count"] for event in polls) <= 7


def test_the_flush_is_explained_with_the_poll_probe_off(guest_db, verbs):
    incident = guest_db.crash(verbs, "flushed-receive",
                              flags=[*UNTHROTTLED, "--disable", "verbs:ibv_poll_cq"])

    assert events(assert_explains_the_flush(incident), "complete") == []
    assert incident["verdict"]["basis"] == "inferred"


def test_a_post_to_a_destroyed_queue_pair(guest_db, verbs):
    incident = guest_db.crash(*UNMAP_FREED, verbs, "destroyed-qp", flags=UNTHROTTLED)

    qp = assert_blames(incident, "use-after-destroy", "ibv_qp", "ibv_destroy_qp", "close_endpoint")
    assert "open_endpoint" in functions(only_event(qp, "create")["stack"])


def test_flushes_and_a_refused_destroy_are_no_violation(guest_db, verbs):
    assert_runs_clean(guest_db, verbs, "correct")


def test_libfabric_on_verbs(rdma_guest, guest_db, guest_dir):
    """Everything up to the last send is correct, so that send is the only violation."""
    program = build(guest_dir / "tagged", "libfabric.c", "libfabric")
    incident = guest_db.crash(program, "closed-endpoint", "verbs;ofi_rxm", rdma_guest.address,
                              flags=[*UNTHROTTLED, "--disable", "libfabric:fi_cq_read",
                                     "--disable", "verbs:ibv_poll_cq"],
                              env={"FI_UNIVERSE_SIZE": "16", "IPATH_NO_BACKTRACE": "1"})

    ep = assert_blames(incident, "use-after-destroy", "fid_ep", "fi_close(ep)", "close_endpoint")
    assert {"libfabric", "verbs"} <= {census["pack"] for census in incident["live_objects"]}
    assert {stale["event"]["pointer"] for stale in incident["violations"]} <= {ep["pointer"]}
