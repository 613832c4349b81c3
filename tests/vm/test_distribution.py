"""What a user is handed: the Debian package, and a clone of the repository."""

import os
import subprocess

import pytest
from harness import ROOT
from vm.guest import Guest, GuestDatabase
from vm.workload import PACK, assert_blames, build_programs


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_lintian_has_no_complaint(package):
    result = subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", package],
                            capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_the_package_needs_libraries_but_no_compiler(package):
    depends = output("dpkg-deb", "-f", package, "Depends")
    needed = {clause.split()[0] for clause in depends.split(",")}
    assert {"libc6", "libsqlite3-0", "libsystemd0"} <= needed
    assert all(name.startswith(("lib", "zlib", "systemd")) and not name.endswith("-dev")
               for name in needed)


def test_an_installed_clone_works_once_the_clone_is_gone(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    clone = tmp_path / "clone"
    stage = tmp_path / "stage"
    output("git", "clone", "-q", ROOT.as_uri(), clone)
    output("make", f"-j{os.cpu_count()}", "CFLAGS=-O0", "install", f"DESTDIR={stage}", cwd=clone,
           env={**os.environ, "MAKEFLAGS": ""})
    output("rm", "-rf", clone)

    with Guest("6.12") as guest:
        folder = guest.folder()
        output("cp", "-a", f"{stage}/.", folder)
        db = GuestDatabase(guest, "/tmp/obsd.db", folder / "usr/local/bin/obsctl")
        server = build_programs(guest) / "server"
        incident = db.crash(server, rules=[PACK], flags=["--budget", "off"])
    assert_blames(incident, "reload_model")
    assert "runtime" in incident["coverage"]["packs"]
