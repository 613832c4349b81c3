"""The cost of one event, in the watched process and in the daemon."""

import contextlib
import platform
import statistics
import subprocess
import time

from harness import BUILD, wait_for

from bench.common import (MIB, PROGRAMS, Line, Unavailable, cpu_ns, duration, family,
                          function_offsets, medians, memory_bytes, need, settle)

PACK = PROGRAMS / "subject.yaml"
UNTHROTTLED = ["--rules", PACK, "--budget", "off"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
BATCH = 1000  # with their stacks, these fit in the ring even if the daemon does not run


class Subject:
    """programs/subject.c, which times loops of calls when asked."""

    def __init__(self, bench, spawn):
        if platform.machine() != "x86_64":
            raise Unavailable("the probed functions are written for x86-64")
        self.library = bench.build("libsubject.so", "functions.S", "-shared")
        self.process = spawn(bench.build("subject", "subject.c", self.library), **PIPES)
        self.pid = self.process.pid
        self.time("empty", 1)

    def time(self, loop, calls):
        """Nanoseconds for each call."""
        self.process.stdin.write(f"{loop} {calls}\n")
        return float(self.process.stdout.readline())


@contextlib.contextmanager
def watched_subject(bench, flags=UNTHROTTLED):
    with bench.watcher(*flags) as watcher:
        subject = Subject(bench, watcher.spawn)
        if flags:
            watcher.wait_attached(subject.pid, "thing_use")
        settle(watcher.pid)
        yield watcher, subject


@contextlib.contextmanager
def empty_uprobes(bench, subject, how, offsets):
    """Leaving the block detaches them; the process then prints how long that took."""
    tool = bench.build_with_obsd("empty_uprobes", "empty_uprobes.c",
                                 BUILD / "obj/daemon/capture/uprobe.o")
    with subprocess.Popen([tool, how, str(subject.pid), subject.library, *offsets],
                          **PIPES) as process:
        assert process.stdout.readline() == "attached\n"
        yield process


def the_limit(bench, subject):
    offset = function_offsets(PACK, subject.library)["thing_empty"]
    return empty_uprobes(bench, subject, "as-obsd", [offset])


@contextlib.contextmanager
def bpftrace(subject):
    """Keeps a time and a stack for each pointer, as one would without obsd."""
    need("bpftrace")
    script = (f"uprobe:{subject.library}:thing_traced "
              "{ @time[arg0] = nsecs; @stack[arg0] = ustack; }")
    with_tracefs = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"'
    with subprocess.Popen(["unshare", "-m", "sh", "-c", with_tracefs, "-", "bpftrace", "-p",
                           str(subject.pid), "-e", script], stdout=subprocess.DEVNULL) as process:
        def attached():
            assert process.poll() is None, "bpftrace did not start"
            return min(subject.time("traced", 100) for _ in range(3)) > 100

        try:
            wait_for(attached, "bpftrace to attach")
            yield process
        finally:
            process.terminate()


def time_loops(bench, watcher, subject, loops, repeats):
    """A lost event is a cheap one, so there must be none."""
    def timer(loop):
        def sample():
            settle(watcher.pid)
            subject.time(loop, BATCH // 10)
            return subject.time(loop, BATCH)
        return sample

    costs = medians(bench.scaled(repeats, 2), **{loop: timer(loop) for loop in loops})
    assert watcher.counts(subject.pid)[1] == 0, "events were lost"
    return costs


def ratio_line(measure, cost, limit, most):
    return Line(measure, f"{cost / limit:.2f}× ({duration(cost)} against {duration(limit)})",
                f"≤ {most}×", cost / limit <= most)


def events(bench):
    """one event against an empty uprobe, and against bpftrace"""
    with watched_subject(bench) as (watcher, subject), the_limit(bench, subject), bpftrace(subject):
        cost = time_loops(bench, watcher, subject, ["empty", "use", "stack", "endbr", "traced"], 25)
    yield ratio_line("One event with no stack, against an empty uprobe on `push`", cost["use"],
                     cost["empty"], 1.2)
    yield ratio_line("One event with its stack, against the same", cost["stack"], cost["empty"],
                     1.7)
    times = cost["traced"] / cost["endbr"]
    yield Line("Event with its stack on `endbr64; push`, against bpftrace",
               f"{times:.1f}× cheaper ({duration(cost['endbr'])} against "
               f"{duration(cost['traced'])})", "≥ 8× cheaper", times >= 8)


CALLS = {
    "use": "a use",
    "stepped": "a use, in a function with no emulated instruction",
    "stack": "a create or destroy read at entry",
    "branch": "a create read from the result, at a branch before the `ret`",
    "result": "a create read from the result, at the `ret`",
    "out": "a create read from an out-parameter, if the call succeeds",
    "escape": "a create whose function jumps to another library",
    "checked": "a create at entry, or a destroy that may fail (the mean)",
    "poll_empty": "a poll that finds nothing",
    "poll": "a poll that returns four completions",
}


def calls(bench):
    """a whole call, for each kind of rule"""
    with watched_subject(bench) as (watcher, subject), the_limit(bench, subject):
        subject.time("escape", 1)  # so that the daemon learns where it returns to
        cost = time_loops(bench, watcher, subject, ["empty", *CALLS], 9)
    for loop, what in CALLS.items():
        yield Line(f"A whole call: {what}",
                   f"{duration(cost[loop])} ({cost[loop] / cost['empty']:.1f}× the empty uprobe)")


def cpu_for_each_event(watcher, subject, loop, count):
    lost = watcher.counts(subject.pid)[1]
    before = settle(watcher.pid)
    subject.time(loop, count)
    used = settle(watcher.pid) - before
    return used / (count - (watcher.counts(subject.pid)[1] - lost))


def daemon(bench):
    """the daemon's CPU time for each event"""
    count = bench.scaled(200_000, 20_000)
    with watched_subject(bench) as (watcher, subject), the_limit(bench, subject):
        cost = medians(bench.scaled(5), empty=lambda: subject.time("empty", count // 4),
                       use=lambda: cpu_for_each_event(watcher, subject, "use", count),
                       stack=lambda: cpu_for_each_event(watcher, subject, "stack", count))
    yield ratio_line("Daemon CPU for an event with no stack, against the empty uprobe",
                     cost["use"], cost["empty"], 0.25)
    yield ratio_line("Daemon CPU for an event with its stack, against the same", cost["stack"],
                     cost["empty"], 2)


def loss(bench):
    """events lost at full speed"""
    count = bench.scaled(4_000_000, 200_000)
    with watched_subject(bench) as (watcher, subject):
        each = subject.time("use", count)
        settle(watcher.pid)
        hits, lost = watcher.counts(subject.pid)
    assert hits >= count, f"only {hits} calls were seen"
    yield Line("Events lost with one thread making uses flat out and the budget off",
               f"{lost:,} of {count:,}, at {1e9 / each:,.0f} a second", "0", lost == 0)


def idle(bench):
    """the CPU and memory of a daemon with nothing to do"""
    seconds = bench.scaled(10)
    with watched_subject(bench, flags=[]) as (watcher, subject), bpftrace(subject) as tracer:
        wait_for(lambda: len(family(watcher.pid)) == 1, "its workers to retire")
        before = settle(watcher.pid)
        time.sleep(seconds)
        share = (cpu_ns(watcher.pid) - before) / seconds / 1e7
        ours, theirs = memory_bytes(watcher.pid), memory_bytes(tracer.pid)
    yield Line("Idle daemon: CPU", f"{share:.3f}%", "≤ 0.1%", share <= 0.1)
    yield Line("Idle daemon: memory with its rings, against bpftrace's",
               f"{ours / theirs:.2f}× ({ours / MIB:.0f} MiB against {theirs / MIB:.0f} MiB)",
               "≤ 0.5×", ours <= theirs / 2)


def objects(bench):
    """memory and speed after 10 million live objects"""
    total = bench.scaled(10_000_000, 200_000)
    costs, recorded = [], 0
    with watched_subject(bench) as (watcher, subject):
        before = memory_bytes(watcher.pid)
        while recorded < total:
            costs.append(cpu_for_each_event(watcher, subject, "fresh", total // 20))
            hits, lost = watcher.counts(subject.pid)
            recorded = hits - lost
        growth = (memory_bytes(watcher.pid) - before) / MIB
    first, last = statistics.median(costs[:3]), statistics.median(costs[-3:])
    yield Line(f"Growth of the daemon's memory over {total:,} objects", f"{growth:.0f} MiB",
               "≤ 128 MiB", growth <= 128)
    yield Line("Daemon CPU for each of the last objects, against the first",
               f"{last / first:.2f}× ({duration(last)} against {duration(first)})",
               "flat (≤ 1.25×)", last / first <= 1.25)


def stop(bench):
    """stopping with 200 probes"""
    names = [f"many_{number}" for number in range(bench.scaled(200, 10))]
    pack = bench.folder / "many.yaml"
    pack.write_text("pack: many\nfiles: [libsubject.so]\nobjects: {thing: {}}\nprobes:\n"
                    f"  - {{symbol: {names}, event: use, object: thing, pointer: arg0}}\n")

    def stopping():
        with bench.watcher("--rules", pack) as watcher:
            subject = Subject(bench, watcher.spawn)
            for name in names[0], names[-1]:
                watcher.wait_attached(subject.pid, name)
            started = time.monotonic_ns()
            watcher.process.terminate()
            watcher.process.wait()
            return time.monotonic_ns() - started

    ours = statistics.median(stopping() for _ in range(bench.scaled(5)))
    subject = Subject(bench, lambda *command, **options: subprocess.Popen(command, **options))
    offsets = function_offsets(pack, subject.library).values()
    with subject.process, empty_uprobes(bench, subject, "one-by-one", offsets) as tool:
        theirs = int(tool.communicate()[0])
    yield Line(f"Stopping with {len(names)} probes, against detaching them in turn",
               f"{theirs / ours:.0f}× sooner ({duration(ours)} against {duration(theirs)})",
               "≥ 20× sooner", theirs / ours >= 20)


ROWS = [events, calls, daemon, loss, idle, objects, stop]
