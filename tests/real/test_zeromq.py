import pytest
from harness import functions
from real.libraries import (KEEP_FREED, UNMAP_FREED, assert_blames, assert_runs_clean, build,
                            only_event)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("zeromq") / "echo", "zeromq.c", "libzmq")


def test_a_send_on_a_closed_socket(db, program):
    incident = db.crash(*UNMAP_FREED, program, "closed-socket")

    socket = assert_blames(incident, "use-after-destroy", "zmq_socket", "zmq_close", "hang_up")
    assert only_event(socket, "create")["fields"] == {"type": "REQ"}
    assert "open_client" in functions(only_event(socket, "create")["stack"])


def test_a_send_that_the_library_refuses_is_still_a_violation(db, program):
    assert db.run(*KEEP_FREED, program, "closed-socket").returncode == 3

    (violation,) = db.violations()
    assert "zmq_send" in violation["verdict"]["summary"]
    assert db.incidents() == []


def test_sockets_that_close_while_their_context_ends_are_no_violation(db, program):
    assert_runs_clean(db, program, "correct", flags=["--enable", "zeromq:*"])
