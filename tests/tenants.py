"""A small program and its library in a root folder of their own, as in a container's image."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE, ROOT, compile_to, events, functions, wait_for

PROGRAMS = ROOT / "tests/e2e/programs"
PACK = PROGRAMS / "tenant.yaml"
LIBRARY = "opt/tenant/libtenant.so"
PROBED = ["widget_new", "widget_use", "widget_free"]


def build_library(path, *flags):
    return compile_to(path, "-shared", "-fPIC", "-Wl,--build-id", "-fno-toplevel-reorder",
                      PROGRAMS / "tenant_library.c", *flags)


def build_image(root):
    """/app needs /opt/tenant/libtenant.so, which the host does not have."""
    library = root / LIBRARY
    library.parent.mkdir(parents=True)
    build_library(library)
    app = compile_to(root / "app", PROGRAMS / "tenant.c", f"-L{library.parent}", "-ltenant",
                     "-Wl,--no-as-needed", "-lgcc_s", "-Wl,-rpath,/opt/tenant")
    for path in re.findall(r"\s(/\S+) \(0x", subprocess.check_output(["ldd", app], text=True)):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    return root


class Tenant:
    """/app, running and waiting to be told to crash."""

    def __init__(self, cgroup, *command, **options):
        self.process = cgroup.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                    **options)
        assert self.process.stdout.readline() == b"ready\n"
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        self.pid = int(children or self.process.pid)

    def wait_attached(self, daemon):
        for function in PROBED:
            daemon.wait_attached(self.pid, function)
        return self

    def crash(self):
        self.process.communicate(timeout=PATIENCE)
        return self

    def incident(self, db):
        [incident] = wait_for(lambda: db.incidents("--pid", self.pid), "the incident")
        return incident


def assert_explained(incident):
    """The right verdict, each event exactly once, and names from the tenant's own files."""
    suspect = incident["suspects"][0]
    assert incident["verdict"]["kind"] == "use-after-destroy"
    history = [one["event"] for one in suspect["events"] for _ in range(one["count"])]
    assert history == ["create", "use", "use", "use", "destroy", "use"], history
    assert functions(incident["backtrace"])[:3] == ["count_use", "widget_use", "serve"]
    assert functions(events(suspect, "destroy")[0]["stack"])[:2] == ["retire", "serve"]
