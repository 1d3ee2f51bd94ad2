import errno
import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

HEAD = "from statecast_models.core.kernels import kernel\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports an `outer` kernel that calls one of another file, which adds this much."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "calling.py").write_text(HEAD + "from called import inner\n@kernel\ndef outer(x): return inner(x)\n")

    def forget():
        for name in ("calling", "called"):
            sys.modules.pop(name, None)

    def load(amount):
        (tmp_path / "called.py").write_text(HEAD + f"@kernel\ndef inner(x): return x + {amount}\n")
        importlib.invalidate_caches()
        forget()
        return importlib.import_module("calling").outer

    yield load
    forget()


def test_a_kernel_runs_when_the_disk_under_its_cache_is_full(fresh, monkeypatch):
    tried = []

    def full(self, path):
        tried.append(path)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert fresh(1)(1) == 2
    assert tried


def test_the_cache_is_used_until_a_kernel_of_another_file_changes(fresh):
    assert fresh(1)(1) == 2
    again = fresh(1)
    assert (again(1), sum(again.stats.cache_hits.values())) == (2, 1)
    assert fresh(100)(1) == 101
