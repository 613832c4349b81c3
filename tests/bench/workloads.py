"""The steady throughput of real programs, with the default packs and budget, and without obsd.

The models are the smallest there are, so that probes fire as often as they ever could. A watched
and an unwatched copy warm up for long enough to spend the budget's burst. They then take turns in
short slices, so that the machine's drift hits both, through the first retry of throttled probes.
"""

import contextlib
import csv
import functools
import os
import re
import signal
import statistics
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from harness import OBSCTL, wait_for
from real import inference
from real.test_onnxruntime import matmul_model

from bench.common import PROGRAMS, Line, duration, need, take_turns

Run = namedtuple("Run", "rate p99_ns")
CAPTURED = {"stdout": subprocess.PIPE, "text": True}
SLICES = 100
SLICE_S = 0.1
WARM_UP_S = 3


def unwatched(*command, **options):
    return subprocess.Popen([*map(str, command)], **options)


def finish(process):
    text = process.communicate()[0]
    assert process.returncode == 0, f"{process.args[0]} ended with {process.returncode}"
    return text


def steady(*command):
    """For the programs that use steady.h. Yields a function that runs one for some seconds."""
    @contextlib.contextmanager
    def start(spawn):
        with spawn(*command, stdin=subprocess.PIPE, bufsize=1, **CAPTURED) as process:
            def run(seconds):
                process.stdin.write(f"{seconds}\n")
                return Run(*map(float, process.stdout.readline().split()))
            yield run
    return start


def slices(bench, count, **sides):
    """Each side is a started program. Returns the runs of each."""
    with contextlib.ExitStack() as stack:
        runners = {name: stack.enter_context(side) for name, side in sides.items()}
        for run in runners.values():
            run(bench.scaled(WARM_UP_S, 0.2))
        return take_turns(bench.scaled(count, 3),
                          **{name: lambda run=run: run(SLICE_S) for name, run in runners.items()})


def overall(runs):
    """The mean rate, so that the slices in which probes are retried count in full."""
    return Run(statistics.mean(run.rate for run in runs),
               statistics.median(run.p99_ns for run in runs))


def compare(bench, measure, start, teach=False):
    """To `teach` is to learn the functions that have no symbols, so that none is missed."""
    with bench.watcher() as watcher:
        if teach:
            with start(functools.partial(unwatched, OBSCTL, "run", "--db", watcher.db.path)) as run:
                run(SLICE_S)
        runs = slices(bench, SLICES, plain=start(unwatched), watched=start(watcher.spawn))
        assert watcher.status()["throttles"] or bench.brief, "its hot functions were not probed"
    plain, watched = overall(runs["plain"]), overall(runs["watched"])
    share = 100 * watched.rate / plain.rate
    differences = [100 * (one.rate - other.rate) / plain.rate for one, other in zip(*runs.values())]
    error = 2 * statistics.stdev(differences) / len(differences) ** 0.5
    result = f"{share:.1f} ± {error:.1f}% of {plain.rate:,.0f}/s"
    if plain.p99_ns:
        result += f"; p99 {duration(watched.p99_ns)} against {duration(plain.p99_ns)}"
    return Line(f"Throughput: {measure}", result, "≥ 99%", share >= 99)


def tensorflow_program(bench):
    return bench.build("tensorflow", "tensorflow.c", *inference.ml_flags("tensorflow"))


def tensorflow(bench):
    """TensorFlow inference"""
    # Otherwise its rate jumps by a third as the scheduler moves its threads.
    yield compare(bench, "TensorFlow inference, on one CPU",
                  steady("taskset", "-c", "0", tensorflow_program(bench)))


def onnxruntime(bench):
    """ONNX Runtime inference"""
    program = bench.build("onnxruntime", "onnxruntime.c", *inference.ml_flags("onnxruntime"))
    (model := bench.folder / "model.onnx").write_bytes(matmul_model())
    yield compare(bench, "ONNX Runtime inference", steady(program, model))


def redis(bench):
    """redis-server running a model"""
    need("redis-benchmark")
    sources = inference.PROGRAMS / "redisai"
    backend = bench.build("redisai_tensorflow.so", sources / "backend.c", "-shared", "-fPIC",
                          *inference.ml_flags("tensorflow"))
    module = bench.build("redisai.so", sources / "module.c", backend, "-shared", "-fPIC",
                         "-DATOMIC_COUNT")

    def load(socket, requests):
        text = finish(unwatched("taskset", "-c", 1, "redis-benchmark", "-s", socket, "-c", 8,
                                "-n", int(requests), "--csv", "AI.MODELRUN", **CAPTURED))
        row = next(csv.DictReader(text[text.index('"test"'):].splitlines()))
        return Run(float(row["rps"]), 1e6 * float(row["p99_latency_ms"]))

    @contextlib.contextmanager
    def start(spawn):
        socket = bench.new_folder() / "socket"
        with spawn("taskset", "-c", 0, *inference.FOR_DLOPEN, "redis-server", "--port", 0,
                   "--unixsocket", socket, "--save", "", "--loadmodule", module,
                   stdout=2) as server:
            try:
                wait_for(socket.exists, "redis-server to listen")
                finish(unwatched("redis-cli", "-s", socket, "AI.MODELSET", **CAPTURED))
                yield lambda seconds: load(socket, 20_000 * seconds)
            finally:
                server.kill()

    yield compare(bench, "Redis, with a stand-in for RedisAI that runs TensorFlow", start)


def pingpong(bench):
    """fi_pingpong on tcp"""
    need("fi_pingpong")
    # In a network namespace of its own, since the server listens on every address.
    script = """ip link set lo up
                taskset -c 0 fi_pingpong "$@" >/dev/null &
                until ss -ltn | grep -q LISTEN; do kill -0 $! || exit; sleep 0.02; done
                echo $$ $!
                exec taskset -c 1 fi_pingpong "$@" 127.0.0.1"""

    def send(pids, number):
        for pid in pids:
            os.kill(pid, number)

    def packets(pid):
        return int(re.search(r"lo: *\d+ +(\d+)", Path(f"/proc/{pid}/net/dev").read_text())[1])

    # It reports only when it ends, and no percentiles. So one endless pair is stopped between its
    # turns, and its packets are counted on its own loopback device.
    def run(pids, seconds):
        before, started = packets(pids[0]), time.monotonic()
        send(pids, signal.SIGCONT)
        time.sleep(seconds)
        send(pids, signal.SIGSTOP)
        return Run((packets(pids[0]) - before) / (time.monotonic() - started), 0)

    @contextlib.contextmanager
    def start(spawn):
        with spawn("unshare", "-n", "sh", "-c", script, "-", "-p", "tcp", "-e", "msg", "-S", 64,
                   "-I", 10 ** 9, **CAPTURED) as process:
            pids = [int(pid) for pid in process.stdout.readline().split()]
            try:
                wait_for(lambda: packets(pids[0]) > 1000, "fi_pingpong to start")
                send(pids, signal.SIGSTOP)
                yield functools.partial(run, pids)
            finally:
                send(pids, signal.SIGKILL)

    yield compare(bench, "`fi_pingpong` on tcp", start, teach=True)


def libfabric_program(bench):
    return bench.build("libfabric", "libfabric.c", "-lfabric")


def messages(bench):
    """libfabric messages on tcp, with their p99"""
    yield compare(bench, "libfabric messages on tcp",
                  steady(libfabric_program(bench), "exchange"), teach=True)


def poll(bench):
    """a busy-poll loop"""
    yield compare(bench, "a busy loop of 100 empty `fi_cq_read` calls",
                  steady(libfabric_program(bench), "poll"), teach=True)


def sanitizers(bench):
    """AddressSanitizer, Valgrind and obsd on one program"""
    need("valgrind")
    plain = bench.build("sessions", "sessions.c")
    checked = bench.build("sessions-asan", "sessions.c", "-fsanitize=address")
    with bench.watcher("--rules", PROGRAMS / "sessions.yaml") as watcher:
        runs = slices(bench, SLICES // 4, plain=steady(plain)(unwatched),
                      obsd=steady(plain)(watcher.spawn),
                      AddressSanitizer=steady(checked)(unwatched),
                      Valgrind=steady("valgrind", "-q", plain)(unwatched))
    rate = overall(runs.pop("plain")).rate
    for tool, samples in runs.items():
        yield Line(f"Slowdown of a program that serves {rate:,.0f} sessions a second: {tool}",
                   f"{rate / overall(samples).rate:.2f}×")


ROWS = [tensorflow, onnxruntime, redis, pingpong, messages, poll, sanitizers]
