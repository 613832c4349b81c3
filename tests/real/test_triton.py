"""The triton pack, on a stripped stand-in for Triton's C ABI."""

import pytest
from harness import compile_to, events, functions
from real.inference import PROGRAMS, UNTHROTTLED, assert_blames, assert_innocent, library


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    sources = PROGRAMS / "triton"
    backend = library(folder / "libtriton_standin.so", sources / "backend.c", "-s")
    core = library(folder / "libtritonserver.so", sources / "core.c", backend, "-s")
    return compile_to(folder / "tritonserver", sources / "frontend.c", core, "-s")


def test_a_second_final_response_reaches_a_released_state(db, server):
    """Both steps of an ensemble fail, and each sends the ensemble's final response."""
    incident = db.crash(server, "ensemble/failing", flags=UNTHROTTLED)
    frames = functions(incident["backtrace"])
    assert "pthread_mutex_lock" in frames[0] and "TRITONBACKEND_ResponseSend" in frames
    assert incident["handler"]["ended"] == "raised"
    assert 0 < int(incident["fault_address"], 16) < 4096

    final = assert_blames(incident, "double-destroy", "response_userp", "response_callback",
                          "TRITONBACKEND_ResponseSend")
    assert final["fields"]["flags"] == "FINAL"
    again = events(incident["suspects"][0], "unref")[-1]
    assert again["fields"]["flags"] == "FINAL" and {"stale", "open"} <= set(again["flags"])


def test_a_backend_reads_a_request_that_it_has_released(db, server):
    incident = db.crash(server, "logs-late", flags=UNTHROTTLED)
    assert_blames(incident, "use-after-transfer", "request", "TRITONBACKEND_RequestRelease",
                  "TRITONBACKEND_ModelInstanceExecute", event="transfer")


def test_ensembles_streams_refusals_and_shared_states(db, server):
    assert_innocent(db, server)
