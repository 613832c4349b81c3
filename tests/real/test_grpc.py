import pytest
from real.libraries import OVERWRITE_FREED, assert_blames, assert_runs_clean, build, only_event


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("grpc") / "ping", "grpc.c", "grpc")


def test_a_call_is_cancelled_after_its_last_unref(db, program):
    incident = db.crash(*OVERWRITE_FREED, program, "released-call")

    call = assert_blames(incident, "use-after-destroy", "grpc_call", "grpc_call_unref", "forget")
    assert only_event(call, "create")["symbol"] == "grpc_channel_create_call"
    assert [event["event"] for event in call["events"]][-4:] == ["ref", "unref", "destroy", "use"]


def test_tags_are_read_from_the_second_result_register(db, program):
    incident = db.crash(*OVERWRITE_FREED, program, "released-call", flags=["--enable", "grpc:*"])

    tags = [event for event in incident["latest_events"] if event["object"] == "tag"]
    posted = {event["pointer"] for event in tags if event["event"] == "post"}
    completed = [event for event in tags if event["event"] == "complete"]
    assert completed[-1]["pointer"] in posted
    assert completed[-1]["fields"] == {"success": "1"}


@pytest.mark.parametrize("flags", [[], ["--enable", "grpc:*"]], ids=["default", "every-probe"])
def test_client_and_server_calls_that_share_memory_are_no_violation(db, program, flags):
    assert_runs_clean(db, program, "correct", flags=flags)
