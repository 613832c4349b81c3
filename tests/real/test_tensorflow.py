"""The tensorflow pack, on conda-forge's libtensorflow running a real graph."""

import pytest
from harness import compile_to, events, functions
from real.inference import PROGRAMS, assert_blames, assert_innocent, ml_flags


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return compile_to(tmp_path_factory.mktemp("tensorflow") / "client",
                      PROGRAMS / "tensorflow/client.c", *ml_flags("tensorflow"))


def test_a_crash_names_who_deleted_the_session(db, client):
    incident = db.crash(client, "run-after-delete")
    delete = assert_blames(incident, "use-after-destroy", "TF_Session", "TF_DeleteSession",
                           "model_free")
    assert incident["verdict"]["confidence"] == "high"
    assert delete["tid"] != incident["tid"]
    assert {"TF_SessionRun", "model_run"} <= set(functions(incident["backtrace"]))

    session = incident["suspects"][0]
    assert "model_load" in functions(events(session, "create")[0]["stack"])
    assert sum(use["count"] for use in events(session, "use")) == 51

    report = db.obsctl("query", "--pid", incident["pid"]).stdout
    line = delete["stack"][0]["line"]
    source = (PROGRAMS / "tensorflow/client.c").read_text().splitlines()
    assert "TF_DeleteSession" in source[line - 1]
    for words in "USE AFTER DESTROY", "TF_DeleteSession", "model_free", f"client.c:{line}":
        assert words in report


def test_a_session_deleted_twice(db, client):
    assert_blames(db.crash(client, "delete-twice"), "double-destroy", "TF_Session",
                  "TF_DeleteSession", "model_free")


def test_a_tensor_read_after_its_delete(db, client):
    assert_blames(db.crash(client, "tensor"), "use-after-destroy", "TF_Tensor", "TF_DeleteTensor",
                  "drop_tensor")


def test_a_null_graph(db, client):
    assert db.crash(client, "null-graph")["verdict"]["kind"] == "null-handle"


def test_correct_inference_on_four_threads(db, client):
    assert_innocent(db, client, "correct")
