"""Probes for every exported function of three real libraries, checked against binutils."""

import bisect
import os
import platform
import re
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from harness import BUILD, ROOT, compile_to, require

DEPS = Path(os.environ.get("OBSD_DEPS", "/var/cache/obsd-deps"))
SYSTEM = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
LIBRARIES = [SYSTEM / "libc.so.6", SYSTEM / "libfabric.so.1", DEPS / "ml/lib/libtensorflow.so.2"]
PLACED = 0
NOT_PROBEABLE = 4

Site = namedtuple("Site", "role address emulated delta delta_by_cfi")
Function = namedtuple("Function", "name address status sites")


def output(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout


def read_plan(planner, library):
    functions = []
    for words in map(str.split, output(planner, library).splitlines()):
        if words[0] == "function":
            functions.append(Function(words[1], int(words[2], 16), int(words[3]), []))
        else:
            functions[-1].sites.append(Site(words[0], int(words[1], 16), *map(int, words[2:])))
    return functions


def frame_ranges(library):
    """The code that each call frame entry covers, in order."""
    with subprocess.Popen(["readelf", "-wN", "-wf", library], stdout=subprocess.PIPE) as readelf:
        lines = subprocess.run(["grep", "-F", " pc="], stdin=readelf.stdout, capture_output=True,
                               text=True, check=True).stdout
    return sorted((int(start, 16), int(end, 16))
                  for start, end in re.findall(r"pc=(\w+)\.\.(\w+)", lines))


def range_of(ranges, address):
    start, end = ranges[bisect.bisect(ranges, (address, 1 << 64)) - 1]
    assert start <= address < end, f"{address:#x} lies in no function"
    return start, end


def disassemble(library, wanted, scratch):
    """The text of each instruction in the wanted ranges, by address."""
    loads = [[int(number, 16) for number in row] for row in
             re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", output("readelf", "-lW", library))]
    origins, code = [], bytearray()
    with library.open("rb") as file:
        for start, end in sorted(wanted):
            file.seek(next(offset + start - base for offset, base, size in loads
                           if base <= start < base + size))
            origins.append((len(code), start, end))
            code += file.read(end - start) + b"\x90" * 16
    scratch.write_bytes(code)
    listing = output("objdump", "-D", "-bbinary", "-mi386:x86-64", "-Mintel", "--no-show-raw-insn",
                     scratch)
    instructions = {}
    for position, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.MULTILINE):
        first, start, end = origins[bisect.bisect(origins, (int(position, 16), 1 << 64)) - 1]
        if (address := start + int(position, 16) - first) < end:
            instructions[address] = text
    return instructions


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    libraries = output("pkg-config", "--libs", "libelf", "libdw", "zlib", "liblzma", "capstone",
                       "yaml-0.1", "jansson").split()
    return compile_to(tmp_path_factory.mktemp("planner") / "plan_all", f"-I{ROOT}", "-D_GNU_SOURCE",
                      ROOT / "tests/real/programs/plan_all.c", BUILD / "libobsd.a", *libraries,
                      "-liberty")


@pytest.fixture(scope="module", params=LIBRARIES, ids=lambda path: path.name)
def plan(request, planner, tmp_path_factory):
    require(platform.machine() == "x86_64", "this test reads x86-64 listings")
    library = request.param
    require(library.exists(), f"{library} is not installed; run `make test-real`")
    functions = read_plan(planner, library)
    ranges = frame_ranges(library)
    wanted = {range_of(ranges, site.address) for one in functions for site in one.sites}
    scratch = tmp_path_factory.mktemp("listing") / "code"
    return functions, ranges, disassemble(library, wanted, scratch)


def test_every_site_is_an_instruction_of_the_right_kind(plan):
    functions, _, instructions = plan
    for function in functions:
        for site in function.sites:
            text = instructions.get(site.address)
            assert text, f"{function.name}: {site} is inside an instruction"
            emulated = re.match(r"(bnd |addr32 )?(j(?!.cxz)\w+|call) +0x|push +r\w+$|nop$", text)
            assert bool(emulated) == site.emulated, f"{function.name}: {text}"
            assert not re.match(r"lock|notrack|syscall|v|[cdes]s ", text), function.name


def test_stack_depths_agree_with_the_compiler(plan):
    functions, _, _ = plan
    sites = [(one.name, site) for one in functions for site in one.sites if site.delta_by_cfi >= 0]
    assert len(sites) > len(functions)
    assert [(name, site) for name, site in sites if site.delta != site.delta_by_cfi] == []


def test_every_return_is_covered(plan):
    functions, ranges, instructions = plan
    for function in (one for one in functions if one.status == PLACED):
        entry, *exits = function.sites
        if [(site.role, site.address) for site in exits] == [("escape", entry.address)]:
            continue
        _, end = range_of(ranges, function.address)
        returns = {address for address in range(function.address, end)
                   if re.search(r"\bret\b", instructions.get(address, ""))}
        unprobed = returns - {site.address for site in exits}
        moved = [site for site in exits if site.role == "exit" and site.emulated]
        assert moved or not unprobed, function.name


def test_most_entries_are_emulated(plan):
    functions, _, _ = plan
    entries = [one.sites[0] for one in functions if one.sites]
    assert [one.name for one in functions if one.status == NOT_PROBEABLE] == []
    assert sum(entry.emulated for entry in entries) > len(entries) / 2


def test_the_kernel_takes_a_probe_at_every_site_in_libc(db, planner, tmp_path):
    names = list({one.address: one.name for one in read_plan(planner, LIBRARIES[0])
                  if one.status == PLACED}.values())
    for half in 0, 1:  # a pack holds 2,048 rules
        (tmp_path / f"libc{half}.yaml").write_text(
            f"pack: libc{half}\nfiles: [libc.so.6]\nobjects: {{result: {{opaque: true}}}}\n"
            f"probes: [{{symbol: {names[half::2]}, event: create, object: result, pointer: ret}}]")
    script = "printf '%s %d' unharmed $((6 * 7)); kill -ABRT $$"
    result = db.run("sh", "-c", script, rules=[tmp_path], flags=["--budget", "off"])
    assert result.stdout == "unharmed 42"
    [incident] = db.incidents()
    assert incident["coverage"]["probes_attached"] == incident["coverage"]["probes_wanted"]
    assert incident["coverage"]["probes_attached"] >= len(names)
