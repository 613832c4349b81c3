"""The heap pack, on a C++ use after free for which nobody wrote a rule."""

import ctypes.util

import pytest
from harness import compile_to, events, functions, require
from real.inference import PROGRAMS, UNTHROTTLED, assert_innocent


@pytest.fixture(scope="module", params=["c", "jemalloc", "tcmalloc_minimal"])
def cache(request, tmp_path_factory):
    allocator = ctypes.util.find_library(request.param)
    require(allocator, f"lib{request.param} is not installed")
    return compile_to(tmp_path_factory.mktemp("heap") / "cache", PROGRAMS / "heap/cache.cpp",
                      "-fno-devirtualize-speculatively", "-Wl,--no-as-needed", f"-l:{allocator}")


def test_a_use_after_free_names_who_freed(db, cache):
    incident = db.crash(cache, "evict", flags=["--enable", "heap@cache", *UNTHROTTLED])
    assert incident["verdict"]["kind"] == "use-after-destroy"
    block = incident["suspects"][0]
    assert (block["object"], block["size"]) == ("heap block", 200)
    assert "Cache::load" in functions(events(block, "create")[0]["stack"])
    assert "Cache::evict" in functions(events(block, "destroy")[0]["stack"])


def test_threads_that_allocate_and_exit(db, cache):
    assert_innocent(db, cache, flags=["--enable", "heap"])


@pytest.mark.parametrize("cache", ["c"], indirect=True)
@pytest.mark.parametrize("flags", [[], ["--enable", "heap@other"]])
def test_it_is_off_for_other_programs(db, cache, flags):
    incident = db.crash(cache, "evict", flags=flags)
    assert "heap" not in incident["coverage"]["packs"]
    assert incident["suspects"] == []
