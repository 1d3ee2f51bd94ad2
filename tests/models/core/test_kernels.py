import errno
import importlib
import sys
from pathlib import Path

import numba
import pytest

from statecast_models.core import kernel_cache

HEAD = "from statecast_models.core.kernels import kernel, part\n"
CALLING = "from called import inner\nfrom constants import TIMES\n@kernel\ndef outer(x): return TIMES * inner(x)\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports an `outer` kernel. It calls a part in another file, which adds an amount, and has a constant factor."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))

    def forget():
        kernel_cache._source.cache_clear()
        for name in ("calling", "called", "constants"):
            sys.modules.pop(name, None)

    def load(amount, times=1):
        (tmp_path / "calling.py").write_text(HEAD + CALLING)  # anew, as an install would
        (tmp_path / "called.py").write_text(HEAD + f"@part\ndef inner(x): return x + {amount}\n")
        (tmp_path / "constants.py").write_text(f"TIMES = {times}\n")
        importlib.invalidate_caches()
        forget()
        outer = importlib.import_module("calling").outer
        return outer(1), "loaded" if outer.stats.cache_hits else "compiled"

    yield load
    forget()


def test_a_kernel_runs_when_the_disk_under_its_cache_is_full(fresh, monkeypatch):
    tried = []

    def full(path, content):
        tried.append(path)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert fresh(1) == (2, "compiled")
    assert tried


def test_the_cache_is_used_until_a_part_or_a_constant_of_another_file_changes(fresh, tmp_path):
    assert [fresh(1), fresh(1), fresh(100)] == [(2, "compiled"), (2, "loaded"), (101, "compiled")]
    assert len(list((tmp_path / kernel_cache.FOLDER).iterdir())) == 1
    assert fresh(100, times=2) == (202, "compiled")


def test_a_damaged_file_is_passed_over(fresh, tmp_path):
    fresh(1)
    (file,) = (tmp_path / kernel_cache.FOLDER).iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert [fresh(1), fresh(1)] == [(2, "compiled"), (2, "loaded")]


def test_the_home_folder_takes_what_cannot_go_beside_the_source(fresh, tmp_path):
    (tmp_path / kernel_cache.FOLDER).touch()
    assert [fresh(1), fresh(1)] == [(2, "compiled"), (2, "loaded")]
    assert list((tmp_path / "home").glob("statecast/kernels/calling.outer-*"))


def test_python_can_call_a_part_that_a_kernel_has_compiled(fresh):
    fresh(1)
    assert sys.modules["called"].inner(1) == 2
