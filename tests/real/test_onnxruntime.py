"""The onnxruntime pack, on conda-forge's library running a real model."""

import re
import struct
import subprocess

import pytest
from harness import ROOT, compile_to, events, functions, wait_for
from real.inference import PROGRAMS, assert_blames, assert_innocent, ml_flags


def field(number, *parts):
    """One protobuf field: a small integer, or the given strings and fields joined."""
    if isinstance(parts[0], int):
        return bytes([number << 3, parts[0]])
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    assert len(body) < 128
    return bytes([number << 3 | 2, len(body)]) + body


def matmul_model():
    """y = x * weights, with the field numbers of onnx.proto."""
    def matrix(name, columns):
        shape = field(2, field(1, field(1, 1)), field(1, field(1, columns)))
        return field(1, name) + field(2, field(1, field(1, 1), shape))

    node = field(1, field(1, "x"), field(1, "w"), field(2, "y"), field(4, "MatMul"))
    weights = field(5, field(1, 2), field(1, 1), field(2, 1), field(8, "w"),
                    field(9, struct.pack("<2f", 3, 4)))
    graph = field(7, node, field(2, "g"), weights, field(11, matrix("x", 2)),
                  field(12, matrix("y", 1)))
    return field(1, 8) + graph + field(8, field(2, 13))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnxruntime")
    (folder / "model.onnx").write_bytes(matmul_model())
    return (compile_to(folder / "client", PROGRAMS / "onnxruntime/client.c",
                       *ml_flags("onnxruntime")), folder / "model.onnx")


def test_the_offsets_are_those_of_the_header(tmp_path):
    slots = re.findall(r"name: (\w+), from: GetApi, address: \S+ \+ (\d+)",
                       (ROOT / "rules/onnxruntime.yaml").read_text())
    assert len(slots) > 20
    source = tmp_path / "offsets.c"
    source.write_text("#include <stddef.h>\n#include <onnxruntime_c_api.h>\n" + "".join(
        f'_Static_assert(offsetof(OrtApi, {name}) == {offset}, "{name}");\n'
        for name, offset in slots))
    compile_to(tmp_path / "offsets.o", "-c", source, *ml_flags("onnxruntime"))


def test_a_session_run_after_its_release(db, client):
    incident = db.crash(*client, "run-after-release")
    release = assert_blames(incident, "use-after-destroy", "OrtSession", "ReleaseSession",
                            "model_free")
    assert release["tid"] != incident["tid"]
    assert "model_load" in functions(events(incident["suspects"][0], "create")[0]["stack"])


def test_a_session_released_twice(db, client):
    assert_blames(db.crash(*client, "release-twice"), "double-destroy", "OrtSession",
                  "ReleaseSession", "model_free")


def test_the_table_is_read_from_the_file_of_a_running_process(db, cgroup, start_daemon, client):
    process = cgroup.spawn(*client, "late", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"loaded\n"
    daemon = start_daemon()
    for function in "Run", "ReleaseSession":
        daemon.wait_attached(process.pid, function)
    process.communicate(b"\n")
    incident = wait_for(db.incidents, "the incident")[0]
    assert_blames(incident, "use-after-destroy", "OrtSession", "ReleaseSession", "model_free")


def test_correct_inference_on_four_threads(db, client):
    assert_innocent(db, *client, "correct")
