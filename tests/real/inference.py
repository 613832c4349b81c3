"""What the tests of the inference packs share."""

import os
from pathlib import Path

from harness import compile_to, events, functions, require

PROGRAMS = Path(__file__).parent / "programs"
DEPS = Path(os.environ.get("OBSD_DEPS", "/var/cache/obsd-deps"))
UNTHROTTLED = ["--budget", "off"]
# For a program that loads TensorFlow later. It would bring in the system's libstdc++ and OpenSSL,
# which may be too old, and since 2.41 glibc will not make the stack executable for a dlopen.
FOR_DLOPEN = ["env", f"LD_LIBRARY_PATH={DEPS}/ml/lib", "GLIBC_TUNABLES=glibc.rtld.execstack=2"]


def ml_flags(library):
    """Compiler flags for one of conda-forge's libraries."""
    prefix = DEPS / "ml"
    require((prefix / f"lib/lib{library}.so").exists(),
            f"lib{library} is not in {prefix}; make test-real installs it")
    return ["-isystem", prefix / "include", f"-L{prefix}/lib", f"-l{library}",
            "-isystem", prefix / "include/onnxruntime/core/session",
            f"-Wl,-rpath,{prefix}/lib", "-Wl,--allow-shlib-undefined"]


def library(output, *arguments):
    return compile_to(output, "-shared", "-fPIC", *arguments)


def assert_blames(incident, kind, name, symbol, caller=None, event="destroy"):
    """The verdict is about an object of this name, and this call ended it or handed it over."""
    assert incident["verdict"]["kind"] == kind, incident["verdict"]
    suspect = incident["suspects"][0]
    assert suspect["object"] == name
    calls = [one for one in events(suspect, event)
             if one["symbol"] == symbol and "stale" not in one["flags"]]
    assert calls, suspect["events"]
    assert caller is None or caller in functions(calls[-1]["stack"])
    return calls[-1]


def assert_innocent(db, *command, flags=()):
    """A correct program succeeds unthrottled, and nothing is held against it."""
    result = db.run(*command, flags=[*UNTHROTTLED, *flags])
    assert result.returncode == 0, result.stderr
    assert db.incidents() == []
    assert db.violations() == []
