import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import OPTIMISED, compile_to, require

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


class Corpus:
    """The built programs, with symbols and stripped."""

    pack = HERE / "kit.yaml"
    runs = int(os.environ.get("OBSD_CORPUS_RUNS", "1"))

    def __init__(self, folder):
        self.folder = folder
        link = [f"-L{folder}", "-lkit", "-Wl,--disable-new-dtags,-rpath,$ORIGIN"]
        compile_to(folder / "libkit.so", PROGRAMS / "kit.c", "-shared", "-fPIC")
        compile_to(folder / "libplugin.so", PROGRAMS / "plugin.c", "-shared", "-fPIC", *link)
        sources = ["main.c", "lifetime.c", "threads.c", "process.c", "innocent.c", "survivors.c",
                   "stacks.c", "statics.cpp"]
        with ThreadPoolExecutor(2) as pool:
            objects = list(pool.map(self._compile, sources))
        subprocess.run(["g++", *OPTIMISED, "-o", folder / "corpus", *objects, *link, "-ldl"],
                       check=True)
        (folder / "stripped").mkdir()
        for name in ("corpus", "libkit.so", "libplugin.so"):
            subprocess.run(["strip", "-o", folder / "stripped" / name, folder / name], check=True)

    def _compile(self, source):
        return compile_to(self.folder / f"{source}.o", "-c", PROGRAMS / source)

    def command(self, program, allocator="glibc", stripped=False):
        executable = self.folder / ("stripped/corpus" if stripped else "corpus")
        library = ALLOCATORS[allocator]
        if not library:
            return [executable, program]
        path = subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()
        require(os.path.isabs(path), f"{library} is not installed (scripts/setup corpus)")
        return ["env", f"LD_PRELOAD={path}", executable, program]

    def function_at(self, frame):
        """Names a stripped frame of the executable, from the copy that kept its symbols."""
        offset = int(frame["offset"], 16) - bool(frame.get("return_address"))
        command = ["addr2line", "-fCe", self.folder / "corpus", hex(offset)]
        return subprocess.check_output(command, text=True).split()[0]


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("corpus"))
