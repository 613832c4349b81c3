"""The redisai pack: a real redis-server, with a stand-in module that calls real TensorFlow.

RedisAI counted a model's references with plain ++ and --, on the main thread and on the worker. A
lost update frees a model that is still wanted. The tests hold the worker to force that order.
"""

import shutil
import socket
import subprocess

import pytest
from harness import OBSCTL, PATIENCE, events, functions, require, wait_for
from real.inference import FOR_DLOPEN, PROGRAMS, UNTHROTTLED, assert_blames, library, ml_flags


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        wait_for(lambda: self.socket.connect_ex(str(path)) == 0, "redis-server to listen")
        self.socket.settimeout(PATIENCE)
        self.replies = self.socket.makefile("rb")

    def send(self, command):
        self.socket.sendall(f"{command}\r\n".encode())

    def reply(self):
        return int(self.replies.readline()[1:])

    def ask(self, command):
        self.send(command)
        return self.reply()

    def wait_held(self):
        wait_for(lambda: self.ask("TEST.HELD"), "the worker to be held")

    def advance_worker_to(self, point):
        self.ask(f"TEST.HOLD {point}")
        self.wait_held()


@pytest.fixture
def start_redis(db, cgroup, tmp_path):
    """Starts the server under `obsctl run`, and returns that process and three clients."""
    require(shutil.which("redis-server"), "redis-server is not installed")

    def start(*defines, flags=()):
        backend = library(tmp_path / "redisai_tensorflow.so", PROGRAMS / "redisai/backend.c",
                          *ml_flags("tensorflow"))
        module = library(tmp_path / "redisai.so", PROGRAMS / "redisai/module.c", backend, *defines)
        process = cgroup.spawn(OBSCTL, "run", "--db", db.path, *flags, "--",
                               *FOR_DLOPEN, "redis-server",
                               "--port", "0", "--unixsocket", "socket", "--save", "",
                               "--logfile", "redis.log", "--loadmodule", module,
                               cwd=tmp_path, stderr=subprocess.DEVNULL)
        return process, [Client(tmp_path / "socket") for _ in range(3)]

    return start


def lose_an_increment(control, first, second):
    """Leaves both runs answered, and the worker about to drop what the count takes for the last."""
    control.ask("AI.MODELSET")
    control.ask("TEST.HOLD increment")
    first.send("AI.MODELRUN")
    control.wait_held()
    second.send("AI.MODELRUN")
    wait_for(lambda: control.ask("TEST.COUNT") == 3, "the second run to be queued")
    control.advance_worker_to("idle")
    assert first.reply() == 11
    control.advance_worker_to("unblocked")
    assert second.reply() == 11
    assert control.ask("TEST.COUNT") == 1


def only_incident(db, redis, tmp_path):
    assert redis.wait(PATIENCE) > 128
    assert "REDIS BUG REPORT" in (tmp_path / "redis.log").read_text()
    incident, = db.incidents()
    assert incident["handler"]["ended"] == "raised"
    return incident


def test_a_lost_increment_frees_the_model_under_the_next_run(db, start_redis, tmp_path):
    redis, (control, first, second) = start_redis()
    lose_an_increment(control, first, second)
    control.advance_worker_to("idle")
    control.ask("TEST.HOLD never")
    first.send("AI.MODELRUN")

    incident = only_incident(db, redis, tmp_path)
    assert incident["fault_address"] == "0x0"
    assert "TF_GraphOperationByName" in functions(incident["backtrace"])
    assert_blames(incident, "use-after-destroy", "RAI_Model", "RAI_ModelFreeTF", "run_batch")
    model = incident["suspects"][0]
    assert model["refs"] == 1, "the stored model's own reference was never dropped"
    assert len({ref["tid"] for ref in events(model, "ref")}) == 2
    assert "not atomic" in " ".join(incident["verdict"]["notes"])


def test_a_lost_increment_has_two_threads_delete_the_session(db, start_redis, tmp_path):
    redis, (control, first, second) = start_redis()
    lose_an_increment(control, first, second)
    control.advance_worker_to("closed")
    control.ask("AI.MODELSET")
    control.send("TEST.HOLD never")

    incident = only_incident(db, redis, tmp_path)
    assert "TF_DeleteSession" in functions(incident["backtrace"])
    delete = assert_blames(incident, "double-destroy", "TF_Session", "TF_DeleteSession",
                           "model_set")
    assert delete["tid"] != incident["tid"]
    assert "not atomic" in " ".join(incident["verdict"]["notes"])


def test_an_atomic_count_under_load(db, start_redis):
    redis, (control, *clients) = start_redis("-DATOMIC_COUNT", flags=UNTHROTTLED)
    control.ask("AI.MODELSET")
    for _ in range(10):
        for client in clients * 20:
            client.send("AI.MODELRUN")
        control.ask("AI.MODELSET")
        assert [client.reply() for client in clients * 20] == [11] * 40
    wait_for(lambda: control.ask("TEST.COUNT") == 1, "the worker to finish")
    control.send("SHUTDOWN")
    assert redis.wait(PATIENCE) == 0
    assert db.incidents() == []
    assert db.violations() == []
