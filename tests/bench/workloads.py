"""The steady throughput of real programs, with the default packs and budget, and without obsd.

The models are the smallest there are, so that probes fire as often as they ever could. Each run
warms up for long enough to spend the budget's burst, and is then measured for long enough to take
in the first retry of the throttled probes.
"""

import csv
import os
import re
import statistics
import subprocess
import time
from collections import namedtuple

from harness import wait_for
from real import inference
from real.test_onnxruntime import matmul_model

from bench.common import PROGRAMS, Line, duration, need, take_turns

Run = namedtuple("Run", "rate p99_ns")
CAPTURED = {"stdout": subprocess.PIPE, "text": True}
PAIRS = 3
WARM_UP = 0.2  # of the time that is measured; steady.h has the same


def unwatched(*command, **options):
    return subprocess.Popen([*map(str, command)], **options)


def finish(process):
    text = process.communicate()[0]
    assert process.returncode == 0, f"{process.args[0]} ended with {process.returncode}"
    return text


def seconds(bench):
    """How long a run is measured."""
    return bench.scaled(5, 0.5)


def steady(bench, *command, share=1):
    """For the programs that use steady.h."""
    return lambda spawn: Run(*map(float, finish(spawn(*command, share * seconds(bench),
                                                      **CAPTURED)).split()))


def median_run(runs):
    return Run(*map(statistics.median, zip(*runs)))


def compare(bench, measure, run, flags=()):
    with bench.watcher(*flags) as watcher:
        runs = take_turns(bench.scaled(PAIRS), plain=lambda: run(unwatched),
                          watched=lambda: run(watcher.spawn))
    plain, watched = median_run(runs["plain"]), median_run(runs["watched"])
    share = 100 * watched.rate / plain.rate
    noise = 50 * (max(runs["plain"]).rate - min(runs["plain"]).rate) / plain.rate
    result = f"{share:.1f}% of {plain.rate:,.0f}/s (unwatched runs: ±{noise:.1f}%)"
    if plain.p99_ns:
        result += f"; p99 {duration(watched.p99_ns)} against {duration(plain.p99_ns)}"
    return Line(f"Throughput: {measure}", result, "≥ 99%", share >= 99)


def tensorflow_program(bench):
    return bench.build("tensorflow", "tensorflow.c", *inference.ml_flags("tensorflow"))


def tensorflow(bench):
    """TensorFlow inference"""
    yield compare(bench, "TensorFlow inference", steady(bench, tensorflow_program(bench)))


def onnxruntime(bench):
    """ONNX Runtime inference"""
    program = bench.build("onnxruntime", "onnxruntime.c", *inference.ml_flags("onnxruntime"))
    (model := bench.folder / "model.onnx").write_bytes(matmul_model())
    yield compare(bench, "ONNX Runtime inference", steady(bench, program, model))


def redis(bench):
    """redis-server running a model"""
    need("redis-benchmark")
    sources = inference.PROGRAMS / "redisai"
    backend = bench.build("redisai_tensorflow.so", sources / "backend.c", "-shared", "-fPIC",
                          *inference.ml_flags("tensorflow"))
    module = bench.build("redisai.so", sources / "module.c", backend, "-shared", "-fPIC",
                         "-DATOMIC_COUNT")
    # Otherwise redis-server brings in the system's libstdc++, too old for this TensorFlow.
    environment = {**os.environ, "LD_LIBRARY_PATH": str(inference.DEPS / "ml/lib")}

    def load(socket, requests):
        text = finish(unwatched("redis-benchmark", "-s", socket, "-c", 8, "-n", int(requests),
                                "--csv", "AI.MODELRUN", **CAPTURED))
        row = next(csv.DictReader(text[text.index('"test"'):].splitlines()))
        return Run(float(row["rps"]), 1e6 * float(row["p99_latency_ms"]))

    def run(spawn):
        socket = bench.new_folder() / "socket"
        with spawn("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                   "--loadmodule", module, stdout=2, env=environment) as server:
            try:
                wait_for(socket.exists, "redis-server to listen")
                finish(unwatched("redis-cli", "-s", socket, "AI.MODELSET", **CAPTURED))
                warm = time.monotonic() + WARM_UP * seconds(bench)
                while time.monotonic() < warm:
                    rate = load(socket, 5000).rate
                return load(socket, rate * seconds(bench))
            finally:
                server.kill()

    yield compare(bench, "Redis, with a stand-in for RedisAI that runs TensorFlow", run)


def pingpong(bench):
    """fi_pingpong on tcp"""
    need("fi_pingpong")
    # In a network namespace of its own, since the server listens on every address.
    script = """ip link set lo up
                fi_pingpong "$@" >/dev/null &
                until ss -ltn | grep -q LISTEN; do kill -0 $! || exit; sleep 0.02; done
                fi_pingpong "$@" 127.0.0.1 && wait $!"""

    def run(spawn, trips):
        text = finish(spawn("unshare", "-n", "sh", "-c", script, "-", "-p", "tcp", "-e", "msg",
                            "-S", 64, "-I", trips, **CAPTURED))
        microseconds = float(re.search(r"^64 .* (\S+) +\S+$", text, re.M)[1])
        return Run(1e6 / microseconds, 0)

    trips = int(run(unwatched, bench.scaled(2000, 50)).rate * seconds(bench) / 2) + 1
    # It has no warm-up and prints no percentiles, so the burst is made too small to count.
    yield compare(bench, "`fi_pingpong` on tcp, with a burst of 5 ms",
                  lambda spawn: run(spawn, trips), ["--set", "budget.burst=5ms"])


def libfabric_program(bench):
    return bench.build("libfabric", "libfabric.c", "-lfabric")


def messages(bench):
    """libfabric messages on tcp, with their p99"""
    yield compare(bench, "libfabric messages on tcp",
                  steady(bench, libfabric_program(bench), "exchange"))


def poll(bench):
    """a busy-poll loop"""
    yield compare(bench, "a busy loop of 100 empty `fi_cq_read` calls",
                  steady(bench, libfabric_program(bench), "poll"))


def sanitizers(bench):
    """AddressSanitizer, Valgrind and obsd on one program"""
    need("valgrind")
    plain = bench.build("sessions", "sessions.c")
    checked = bench.build("sessions-asan", "sessions.c", "-fsanitize=address")
    with bench.watcher("--rules", PROGRAMS / "sessions.yaml") as watcher:
        runs = take_turns(
            bench.scaled(PAIRS), plain=lambda: steady(bench, plain, share=0.2)(unwatched),
            obsd=lambda: steady(bench, plain)(watcher.spawn),
            AddressSanitizer=lambda: steady(bench, checked, share=0.2)(unwatched),
            Valgrind=lambda: steady(bench, "valgrind", "-q", plain, share=0.2)(unwatched))
    rate = median_run(runs.pop("plain")).rate
    for tool, samples in runs.items():
        yield Line(f"Slowdown of a program that serves {rate:,.0f} sessions a second: {tool}",
                   f"{rate / median_run(samples).rate:.2f}×")


ROWS = [tensorflow, onnxruntime, redis, pingpong, messages, poll, sanitizers]
