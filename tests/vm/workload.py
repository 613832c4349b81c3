"""The programs that crash in a guest, and what the tests there do with them."""

import json

from harness import ROOT, events, functions, wait_for
from vm.guest import GUEST_PATIENCE, HERE, compile_for_guest

EXAMPLES = ROOT / "examples"
PACK = EXAMPLES / "model.yaml"


def build_programs(guest):
    """Returns a folder with `crashes`, the demo's `server` and their libraries."""
    folder = guest.folder()
    for library in ("libmodel.so", "libplugin.so"):
        compile_for_guest(folder / library, EXAMPLES / "model.c", "-shared", "-fPIC")
    for source in (HERE / "programs/crashes.c", EXAMPLES / "server.c"):
        compile_for_guest(folder / source.stem, source, f"-I{ROOT}", f"-L{folder}", "-lmodel",
                          "-Wl,-rpath,$ORIGIN")
    return folder


def eventually(condition, what):
    return wait_for(condition, what, GUEST_PATIENCE / 3)


def assert_blames(incident, culprit):
    assert incident["verdict"]["kind"] == "use-after-destroy", json.dumps(incident, indent=1)
    [destroy] = events(incident["suspects"][0], "destroy")
    assert culprit in functions(destroy["stack"])
    assert "model_predict" in functions(incident["backtrace"])


class Tenant:
    """A running `crashes on-cue`. `launch` is a command line that ends by executing it."""

    def __init__(self, guest, launch):
        self.guest = guest
        self.box = guest.sh(f"""
            cd "$(mktemp -d)"
            mkfifo cues echoes
            {launch} on-cue <>cues 1<>echoes 2>errors &
            pwd""").stdout.strip()
        self.step(".")
        # Not pidof, which reads command lines and so waits for any stuck process.
        [comm] = guest.sh("/guest/busybox grep -lsx crashes /proc/[0-9]*/comm",
                          check=False).stdout.split()
        self.pid = int(comm.split("/")[2])

    def cue(self, letter):
        self.guest.sh(f"printf {letter} 1<>{self.box}/cues")

    def step(self, letter):
        self.cue(letter)
        self.guest.sh(f"cd {self.box}; timeout {GUEST_PATIENCE / 3} head -c 1 <>echoes || "
                      "{ cat errors; exit 1; }")

    def wait_attached(self, db):
        def attached():
            return {probe["function"]
                    for observer in db.json("status")["observers"]
                    for process in observer["processes"] if process["pid"] == self.pid
                    for probe in process["probes"] if probe["state"] == "attached"}

        eventually(lambda: attached() >= {"model_load", "model_free", "model_predict"},
                   "probes on libmodel")

    def crash(self, db):
        self.cue("p")
        [incident] = eventually(lambda: db.incidents("--pid", self.pid), "the incident")
        return incident
