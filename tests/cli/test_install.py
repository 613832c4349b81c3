"""`make install`, and the scripts that the build and the linters rest on."""

import os
import re
import shutil
import subprocess

from harness import BUILD, ROOT


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False,
                          env={**os.environ, "MAKEFLAGS": ""}, **options)


def make(*arguments):
    # -o: the tests take the build as it is.
    result = run("make", "-o", "all", f"BUILD={BUILD}", *arguments, cwd=ROOT)
    assert result.returncode == 0, result.stderr


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_stays_in_destdir_and_uninstall_leaves_only_the_settings(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files(stage) >= {"usr/bin/obsd", "usr/bin/obsctl", "usr/share/obsd/rules/runtime.yaml",
                            "usr/lib/sysusers.d/obsd.conf", "usr/share/man/man8/obsd.8"}
    unit = (stage / "usr/lib/systemd/system/obsd.service").read_text()
    assert "ExecStart=/usr/bin/obsd --config /etc/obsd/obsd.yaml" in unit

    config = stage / "etc/obsd/obsd.yaml"
    config.write_text("hang_timeout: 1s\n")
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files(stage) == {"etc/obsd/obsd.yaml"}
    assert config.read_text() == "hang_timeout: 1s\n"


def test_an_installed_obsctl_finds_its_own_packs(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    shutil.copy(ROOT / "examples/model.yaml", tmp_path / "share/obsd/rules")
    listing = run(tmp_path / "bin/obsctl", "rules", "list", cwd="/").stdout
    assert "tensorflow" in listing and "the toy inference library" in listing


def test_the_rpm_spec_has_the_version_of_the_programs():
    spec = (ROOT / "packaging/rpm/obsd.spec").read_text()
    [version] = re.findall(r"^Version: +(\S+)", spec, re.M)
    assert run(BUILD / "obsctl", "--version").stdout.split() == ["obsctl", version]


def test_plain_make_says_in_one_line_what_is_missing(tmp_path):
    result = run("make", f"BUILD={tmp_path}", "CLANG=no-such-clang", cwd=ROOT)
    [line] = result.stderr.splitlines()
    assert result.returncode != 0 and "no-such-clang" in line and "scripts/setup build" in line


def test_the_layer_check_finds_forbidden_includes(tmp_path):
    forbidden = {
        "bpf/a.c": '"lib/model/record.h"',
        "cli/a.c": "<bpf/libbpf.h>",
        "daemon/capture/a.c": '"daemon/history/history.h"',
        "daemon/export/a.c": '"lib/analysis/analysis.h"',
        "daemon/history/a.c": "<sqlite3.h>",
        "daemon/history/b.c": '"lib/rules/pack.h"',
        "lib/analysis/a.c": "<jansson.h>",
        "lib/model/a.h": '"lib/base/alloc.h"',
    }
    for name, header in forbidden.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include <stdint.h>\n#include {header}\n")
    result = run(ROOT / "scripts/check-layers", tmp_path)
    assert result.returncode == 1
    assert {line.split()[0] for line in result.stdout.splitlines()} == {
        f"{name}:2:" for name in forbidden}
