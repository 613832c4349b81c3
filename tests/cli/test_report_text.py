"""What the text report says, for each shape of incident."""

import re

import pytest
from reports import SCHEMA, event, frame, sample, stored, verdict

LIBC = "/usr/lib/libc.so.6"


@pytest.fixture
def show(tmp_path):
    def text_of(report, *flags):
        return re.sub(" +", " ", stored(tmp_path, report).obsctl("query", "-1", *flags).stdout)

    return text_of


def first_screen(text):
    return "\n".join(text.splitlines()[:24])


def test_the_first_screen_tells_the_story(show):
    show(sample(time="2026-04-07T03:12:09.5Z"))
    screen = first_screen(show(sample()))
    places = [screen.index(words) for words in (
        "Incident 2 2026-04-14 03:12:09 UTC redis-server[4211] unit redis.service",
        "in thread 4230 \"worker-0\"; the program's handler raised it again 41 ms later",
        "USE AFTER DESTROY (high confidence, observed)",
        "argument of the open call to TF_SessionRun",
        "-94.2 s 4211 create TF_NewSession model_load model.c:88", "(x 18,204)",
        "-212 µs 4229 DESTROY TF_DeleteSession model_free model.c:171\n batch_done batch.c:52",
        "did not return", "0 4230 FAULT SIGSEGV absl::Mutex::Lock",
        "Coverage: attached before the object existed, 14 of 14 probes, no events lost",
        "cost budget, from -69.5 s until -64.5 s: TF_NewTensor",
        "Seen twice in 7 days (obsctl list --signature 9f31c2")]
    assert places == sorted(places)


def test_a_long_history_and_a_deep_library_do_not_push_the_source_line_off(show):
    report = sample(backtrace=[frame(f"deep_{n}", LIBC) for n in range(30)]
                    + [frame("mine", file="mine.c", line=7)])
    report["suspects"][0]["events"] = [
        event("create", "01"), event("destroy", "02"),
        *(event("use", f"03.{n:02}", symbol=f"use_{n}_") for n in range(30))]
    text = show(report)
    assert "DESTROY" in first_screen(text) and "mine mine.c:7" in first_screen(text)
    assert all(f"use_{n}_" in text and f"deep_{n} " in text for n in range(30))


def test_an_object_that_is_not_blamed_stays_off_the_first_screen(show):
    text = show(sample(verdict=verdict("unknown", "Nothing was shown."),
                       latest_destroys=[event("destroy", "08")],
                       latest_events=[event("use", "09")]))
    story, rest = text.split("Coverage:")
    assert "UNKNOWN CAUSE" in story and "model_free" not in story
    assert "not shown to be the cause" in rest and "model_free" in rest
    assert "Latest destroys in the process\n -1.5 s 4230 destroy lib_destroy" in rest
    assert "Latest events on this thread\n -500 ms 4230 use lib_use" in rest


def test_alike_threads_and_recursion_are_folded(show):
    pool = [{"tid": tid, "name": "pool", "backtrace": [frame("idle")]} for tid in range(100, 1100)]
    text = show(sample(threads=pool, backtrace=[frame("ping"), frame("pong")] * 100))
    assert "1000 threads alike: 100 \"pool\"" in text and text.count("idle") == 1
    assert "the last 2 frames, 99 more times" in text


def test_losses_are_admitted(show):
    gaps = [{"kind": "lost", "symbol": f"f{n}", "from": None, "to": None, "count": 500}
            for n in range(5)]
    text = show(sample(gaps=gaps))
    assert "events were lost (2,500): f0, f1, f2 and 2 more" in text
    assert "no events lost" not in text


def test_every_kind_of_gap_has_words(show):
    kinds = SCHEMA["properties"]["gaps"]["items"]["properties"]["kind"]["enum"]
    text = show(sample(gaps=[{"kind": kind} for kind in [*kinds, "from-the-future"]]))
    assert text.count("Gap (") == len(kinds) + 1 and text.count("something may") == 1


def test_a_reused_request_shows_its_last_post_and_the_caller_of_the_wrapper(show):
    stack = [{**frame("lib_post", file="lib.h", line=3), "inlined": True}, frame("submit")]
    report = sample()
    report["suspects"][0]["events"] = [
        event(kind, f"03.{n:02}", label="receive", stack=stack)
        for n, kind in enumerate(["post"] * 8 + ["complete"] * 8)]
    story = show(report).split("Coverage")[0]
    assert story.count(" post lib_post") == story.count("post lib_post submit") == 1


def test_violations(show):
    stale = event("use", "09", flags=["stale"], count=40)
    text = show(sample(violations=[{"event": stale, "destroy": event("destroy", "08", 4229)}]))
    assert re.search("Earlier violations.*\n.*4229 DESTROY.*\n.*lib_use.*x 40", text)
    text = show(sample(outcome="violation", signal=None, count=40), "--violations")
    assert text.startswith("Violation 1") and "made 40 times" in text and "FAULT" not in text


def test_a_live_snapshot_has_the_ages_of_open_calls(show):
    report = sample(outcome="snapshot", signal=None, suspects=[])
    report["threads"][1]["open_calls"] = [event("use", "01", 4229, flags=["open"])]
    text = show(report)
    assert re.search("-8.5 s 4229 use lib_use .* still running", text)
    assert "1 TF_Graph" in text and "Thread 4230" in text and "FAULT" not in text


def test_the_crashing_call_and_the_abort_message_are_not_said_twice(show):
    report = sample(abort_message="free(): invalid size\n",
                    verdict=verdict("use-after-destroy", "It said free(): invalid size."))
    _, _, destroy, call = report["suspects"][0]["events"]
    text = show({**report, "violations": [{"event": call, "destroy": destroy}]})
    assert text.count("did not return") == text.count("invalid size") == 1


def test_templates_from_system_headers_are_not_the_programs_own_code(show):
    header = "/usr/include/c++/12/bits/unique_ptr.h"
    stack = [frame(f"std::f{n}", file=header, line=n) for n in range(1, 9)]
    text = show(sample(backtrace=stack + [frame("mine", file="mine.cpp", line=7)]))
    assert "mine mine.cpp:7" in text.split("Coverage")[0]
