"""QEMU guests for the tests: software emulation, no network, nothing written to the host.

pytest stays on the host, and so does the compiler. A guest sees the host's files at their usual
paths, and keeps its own changes in memory. It caches what it has read, so a file that changes on
the host after boot may look stale there; `Guest.folder()` is the place for new ones.

To look around in one:
    PYTHONPATH=tests /usr/bin/python3 -m vm.guest [--systemd] [--rdma] 6.1 'SCRIPT'
"""

import argparse
import base64
import fcntl
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, OBSCTL, OPTIMISED, PATIENCE, ROOT, Database

HERE = Path(__file__).parent
ARCH = os.environ.get("OBSD_VM_ARCH", "amd64")
MACHINES = {
    "amd64": {"qemu": ["qemu-system-x86_64", "-M", "q35", "-cpu", "Nehalem"],
              "console": "ttyS0", "compiler": "gcc"},
    "arm64": {"qemu": ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"],
              "console": "ttyAMA0", "compiler": "aarch64-linux-gnu-gcc"},
}
MACHINE = MACHINES[ARCH]
GUEST_PATIENCE = 4 * PATIENCE


def fetch(*what):
    result = subprocess.run([HERE / "fetch", *what], check=True, stdout=subprocess.PIPE, text=True)
    return Path(result.stdout.strip())


def compile_for_guest(output, *arguments):
    subprocess.run([MACHINE["compiler"], *OPTIMISED, "-o", output, *arguments], check=True)
    return output


def command_line(*words):
    return shlex.join(map(str, words))


class GuestDatabase(Database):
    """A database inside a guest. `env` adds to the guest's environment."""

    def __init__(self, guest, path, program=OBSCTL):
        super().__init__(path)
        self.guest = guest
        self.program = program

    def obsctl(self, verb, *arguments, **options):
        return self.guest.run(self.program, verb, "--db", self.path, *arguments, check=False,
                              **options)

    def crash(self, *command, **options):
        exists = self.guest.run("test", "-e", self.path, check=False).returncode == 0
        before = len(self.incidents()) if exists else 0
        result = self.run(*command, **options)
        incidents = self.incidents()
        assert len(incidents) == before + 1, result.stderr
        return incidents[0]


class Guest:
    """One running guest, for use in a `with` statement."""

    address = "192.0.2.1"  # of the dummy link under soft-RoCE; it leads nowhere

    def __init__(self, series, systemd=False, rdma=False):
        self.kernel = fetch("kernel", ARCH, series)
        self.systemd = systemd
        self.rdma = rdma

    def __enter__(self):
        with ExitStack() as stack:
            # One guest at a time, across test runs: each keeps two cores busy.
            lock = os.open(self.kernel.parent, os.O_RDONLY)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)

            self.work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="obsd-vm-")))
            self.shared = self.work / "shared"
            self.shared.mkdir()
            self._boot(stack)
            if self.rdma:
                self._add_soft_roce()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _make_initramfs(self, shares):
        tree = self.work / "initramfs"
        for group in ["base", "rdma"] if self.rdma else ["base"]:
            shutil.copytree(self.kernel / "modules" / group, tree / "modules" / group)
        for file in (self.kernel / "busybox", HERE / "init", HERE / "agent"):
            shutil.copy(file, tree)
        (tree / "shares").write_text("".join(f"{tag} {path}\n" for tag, path in shares.items()))
        if self.systemd:
            (tree / "use-systemd").touch()
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs.cpio", shell=True,
                       cwd=tree, check=True)
        return self.work / "initramfs.cpio"

    def _boot(self, stack):
        root = Path("/") if ARCH == "amd64" else fetch("sysroot", ARCH)
        shares = {"checkout": ROOT, "build": BUILD, "shared": self.shared}
        shares = {tag: path for tag, path in shares.items() if path.exists()}
        channel, theirs = socket.socketpair()
        command = [
            *MACHINE["qemu"], "-accel", "tcg", "-smp", "2", "-m", "2048", "-nodefaults",
            "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", self.kernel / "image", "-initrd", self._make_initramfs(shares),
            "-append", f"console={MACHINE['console']} panic=-1 quiet mitigations=off "
                       "cryptomgr.notests",
            "-chardev", f"socket,id=agent,fd={theirs.fileno()}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,nr=1"]
        for tag, path in {"root": root, **shares}.items():
            command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,"
                                   f"multidevs=remap,readonly={'off' if tag == 'shared' else 'on'}"]
        with theirs, (self.work / "console").open("w") as console:
            qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console,
                                    stderr=console, pass_fds=[theirs.fileno()])
        stack.callback(qemu.wait)
        stack.callback(qemu.kill)
        self._channel = stack.enter_context(channel)
        self._replies = stack.enter_context(channel.makefile("rb"))
        self._receive(GUEST_PATIENCE)

    def _add_soft_roce(self):
        self.sh(f"""
            ip link add roce type dummy
            ip address add {self.address}/24 dev roce
            ip link set roce up
            rdma link add rxe0 type rxe netdev roce""")

    def _receive(self, timeout):
        self._channel.settimeout(timeout)
        try:
            line = self._replies.readline()
        except OSError:
            line = None
        assert line, f"the guest does not answer; its console ends:\n{self.console()[-4000:]}"
        return line

    def console(self):
        return (self.work / "console").read_text(errors="replace")

    def sh(self, script, check=True, timeout=GUEST_PATIENCE):
        """Runs a script, which stops at its first failing command."""
        self._channel.sendall(base64.b64encode(f"set -e\n{script}\n".encode()) + b"\n")
        status, *outputs = self._receive(timeout).split(b",")
        out, err = (base64.b64decode(output).decode(errors="replace") for output in outputs)
        assert not check or int(status) == 0, f"{script}\nexit status {int(status)}\n{out}{err}"
        return subprocess.CompletedProcess(script, int(status), out, err)

    def run(self, *command, env=None, cwd="/", **options):
        exports = "".join(f"export {name}={command_line(value)}\n"
                          for name, value in (env or {}).items() if name.isidentifier())
        return self.sh(f"{exports}cd {command_line(cwd)}\nexec {command_line(*command)}", **options)

    def folder(self):
        """A new folder, at the same path here and in the guest."""
        path = self.shared / uuid.uuid4().hex[:8]
        path.mkdir()
        return path

    def database(self):
        return GuestDatabase(self, f"/tmp/{uuid.uuid4().hex[:8]}.db")


def main():
    parser = argparse.ArgumentParser(description="Runs a shell script in a new guest.")
    parser.add_argument("--systemd", action="store_true")
    parser.add_argument("--rdma", action="store_true")
    parser.add_argument("series", help="of the kernel, such as 6.1")
    parser.add_argument("script")
    options = parser.parse_args()
    with Guest(options.series, options.systemd, options.rdma) as guest:
        result = guest.sh(f"cd {command_line(ROOT)}\nexec 2>&1\n{options.script}", check=False)
    print(result.stdout, end="")
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
