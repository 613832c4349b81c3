"""obsctl rules list, check, coverage and suggest."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, compile_to, obsctl, wait_for

PROGRAMS = Path(__file__).parent / "programs"
PACK = """\
pack: queue
files: ["libqueue.so*"]
objects: {queue: {}}
functions: [{name: on_item, from: queue_push, address: arg1}]
probes:
  - {symbol: queue_new, event: create, object: queue, pointer: ret}
  - {symbol: [queue_free], event: destroy, object: queue, pointer: arg0}
  - {symbol: [queue_pop, queue_limit, on_item], event: use, object: queue, pointer: arg0}
"""


@pytest.fixture(scope="module", params=["debug", "stripped"])
def library(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    flags = ["-s"] if request.param == "stripped" else []
    compile_to(folder / "libqueue.so.1.2", PROGRAMS / "queue.c", "-shared", "-fPIC", *flags)
    (folder / "link").symlink_to("libqueue.so.1.2")
    return folder / "link"


@pytest.fixture
def pack(tmp_path):
    (tmp_path / "queue.yaml").write_text(PACK)
    return tmp_path / "queue.yaml"


def rules(*arguments, status=0):
    result = obsctl("rules", *arguments)
    assert result.returncode == status, result.stderr
    return result


def listed(*arguments):
    return {one["pack"]: one for one in json.loads(rules("list", "--json", *arguments).stdout)}


def test_list_shows_the_shipped_packs_and_the_users(pack):
    shipped = {path.stem for path in (ROOT / "rules").glob("*.yaml")}
    assert set(listed()) == shipped
    assert listed("--rules", pack)["queue"]["objects"] == ["queue"]
    assert re.search(r"^queue +on +6 ", rules("list", "--rules", pack).stdout, re.M)


def test_list_applies_switches_from_flags_and_the_config(pack, tmp_path):
    (tmp_path / "obsd.yaml").write_text(f"rules: [{pack}]\ndisable: [queue]\n")
    packs = listed("--config", tmp_path / "obsd.yaml", "--enable", "heap@redis-*")
    assert not packs["queue"]["enabled"]
    assert (packs["heap"]["enabled"], packs["heap"]["programs"]) == (True, ["redis-*"])


def test_the_shipped_packs_pass_without_a_warning():
    result = rules("check")
    assert result.stdout.count(": ok: ") == len(listed())
    assert result.stderr == ""


def test_check_names_the_line_and_goes_on_to_the_next_pack(pack, tmp_path):
    (tmp_path / "bad.yaml").write_text(PACK.replace("event: destroy", "event: destory"))
    result = rules("check", tmp_path, status=2)
    assert re.fullmatch(rf"obsctl: {tmp_path}/bad.yaml:7: .*destory.*\n", result.stderr)
    assert result.stdout == f"{pack}: ok: pack queue, 1 object, 6 functions\n"
    assert rules("check", "--rules", pack).stdout == result.stdout


def test_check_prints_warnings(pack):
    pack.write_text(PACK.replace("pointer: ret", 'pointer: "*arg0"'))
    assert re.search(r"warning: .*queue.yaml:6: .*at: return", rules("check", pack).stderr)


@pytest.mark.parametrize("arguments, message", [
    ([], "say which"),
    (["chekc"], "check"),
    (["list", "--jason"], "--json"),
    (["check", "absent.yaml"], "absent.yaml"),
    (["coverage"], "either files or --pid"),
    (["coverage", "--pid", "12x"], "process number"),
    (["coverage", "--pid", "2147483647"], "no program is running"),
    (["coverage", __file__], "not a program"),
    (["suggest"], "one FILE"),
    (["suggest", "/dev/zero"], "not a program"),
    (["suggest", "absent.so"], "No such file"),
])
def test_a_mistake_gets_one_line(arguments, message):
    stderr = rules(*arguments, status=2).stderr
    assert message in stderr and stderr.count("\n") == 1


def test_coverage_says_where_or_why_not(library, pack):
    [result] = json.loads(rules("coverage", "--json", "--rules", pack, library).stdout)
    probes = {probe["function"]: probe for probe in result["probes"]}
    assert result["file"] == str(library.resolve())
    assert {name: probe["status"] for name, probe in probes.items()} == {
        "queue_new": "placed", "queue_free": "placed", "queue_push": "placed",
        "queue_pop": "not-found", "queue_limit": "not-a-function",
        "on_item": "learned-at-run-time"}
    assert [(site["role"], site["emulated"]) for site in probes["queue_new"]["sites"]] == [
        ("entry", True), ("escape", True)]

    text = rules("coverage", "--rules", pack, library).stdout
    assert "pack queue: 3 of 6 probes resolve, 1 more at run time" in text
    assert re.search(r"queue_new +create +at 0x\w+, emulated; 1 escape", text)
    assert re.search(r"queue_pop +use +MISSING: no such symbol", text)
    assert re.search(r"on_item +use +learned at run time from queue_push", text)


def test_coverage_of_a_file_that_no_pack_names(library):
    result = rules("coverage", "--json", library, status=1)
    assert json.loads(result.stdout) == []
    assert "libqueue.so.1.2" in result.stderr and "suggest" in result.stderr


def test_coverage_of_a_process(library, pack):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                          env={**os.environ, "LD_PRELOAD": str(library)}) as child:
        wait_for(lambda: "libc.so" in Path(f"/proc/{child.pid}/maps").read_text(), "the loader")
        results = json.loads(rules("coverage", "--json", "--rules", pack, "--pid",
                                   child.pid).stdout)
    resolved = {(one["pack"], probe["function"]) for one in results for probe in one["probes"]
                if probe["resolved"]}
    assert {("queue", "queue_free"), ("runtime", "exit")} <= resolved


def suggest(file, folder, *arguments):
    """The draft, which must pass `check` and resolve, and its rules by function."""
    draft = folder / "draft.yaml"
    draft.write_text(text := rules("suggest", file, *arguments).stdout)
    assert rules("check", draft).stderr == ""
    results = json.loads(rules("coverage", "--json", "--rules", draft, file).stdout)
    assert all(probe["resolved"] for one in results if one["enabled"] for probe in one["probes"])
    found = re.findall(r"- symbol: ([^#]*?)\n +event: (\w+)\n.*\n +pointer: (.*)", text)
    return text, {name: (event, pointer.strip('"')) for names, event, pointer in found
                  for name in re.findall(r"[\w:~]+", names)}


def test_suggest_pairs_functions(library, tmp_path):
    text, found = suggest(library, tmp_path)
    has_types = "debug" in library.parent.name
    assert found.pop("queue_push", None) == ("use", "arg0")
    assert found.pop("queue_scale", None) == (("use", "arg1") if has_types else None)
    assert found == {
        "queue_new": ("create", "ret"), "queue_free": ("destroy", "arg0"),
        "QU_OpenCursor": ("create", "*arg1"), "QU_CursorNext": ("use", "arg0"),
        "QU_CloseCursor": ("destroy", "arg0"),
        "scratch_init": ("create", "arg0"), "scratch_fini": ("destroy", "arg0"),
        **({"orphan_destroy": ("use", "arg0")} if has_types else {})}
    assert "queue: {size: 256}" in text and 'when: "i32(ret) == 0"' in text
    assert ("Cursor: {size: 24}" if has_types else "#   orphan_destroy") in text


def test_suggest_narrows_by_name(library, tmp_path):
    assert set(suggest(library, tmp_path, "--match", "scratch_*")[1]) == {"scratch_init",
                                                                          "scratch_fini"}
    assert "orphan_destroy" in rules("suggest", library, "--match", "orphan*", status=1).stderr


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_suggest_finds_a_private_class(tmp_path, debug):
    program = compile_to(tmp_path / "server", PROGRAMS / "private_class.cpp", debug)
    text, found = suggest(program, tmp_path)
    assert found == {"app::Session::Session": ("create", "arg0"),
                     "app::Session::~Session": ("destroy", "arg0"),
                     "app::Session::send": ("use", "arg0")}
    assert ("size: 56" in text) == (debug == "-g")


def test_a_hostile_file_name_stays_text(library, tmp_path):
    copy = shutil.copy(library, tmp_path / 'lib"]\nx: [\x1b.so')
    assert "\x1b" not in suggest(copy, tmp_path)[0]
    assert "\x1b" not in rules("coverage", "--rules", tmp_path / "draft.yaml", copy).stdout
