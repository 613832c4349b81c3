"""What the tests of the packs for Debian's libraries share."""

import subprocess
from pathlib import Path

from harness import compile_to, events, functions, require

PROGRAMS = Path(__file__).parent / "programs"
UNTHROTTLED = ["--budget", "off"]

# Whether a stale pointer crashes depends on what has become of its memory. With these, glibc
# overwrites or unmaps what is freed, so that it crashes every time.
OVERWRITE_FREED = ["env", "MALLOC_PERTURB_=165"]
UNMAP_FREED = ["env", "MALLOC_MMAP_THRESHOLD_=0"]
# And with this it never gives the top of the heap back, so that a stale read does not crash.
KEEP_FREED = ["env", "MALLOC_TRIM_THRESHOLD_=4000000000"]


def build(output, source, package, *flags):
    """Builds a program against the library that pkg-config knows as `package`."""
    found = subprocess.run(["pkg-config", "--cflags", "--libs", package],
                           capture_output=True, text=True, check=False)
    require(found.returncode == 0, f"{package} is not installed; `make test-real` installs it")
    return compile_to(output, PROGRAMS / source, *flags, *found.stdout.split())


def only_event(suspect, kind):
    (event,) = events(suspect, kind)
    return event


def assert_blames(incident, verdict, kind, function, caller):
    """The first suspect is a `kind` that `caller` ended by calling `function`."""
    assert incident["verdict"]["kind"] == verdict, incident["verdict"]
    suspect = incident["suspects"][0]
    assert suspect["object"] == kind
    ending = only_event(suspect, "destroy")
    assert ending["symbol"] == function
    assert caller in functions(ending["stack"])
    return suspect


def assert_runs_clean(db, *command, flags=(), **options):
    result = db.run(*command, flags=[*UNTHROTTLED, *flags], **options)
    assert result.returncode == 0, result.stderr
    assert db.incidents() == []
    assert db.violations() == []
