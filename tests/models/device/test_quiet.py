"""TensorFlow's start-up notices. The tests of the commands run the real library, with oneDNN forced on."""

import os
import signal
import subprocess
import sys

import pytest

NOTICES = (
    "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
    "I0000 00:00:1798274347.415430    9074 port.cc:153] oneDNN custom operations are on.\n"
)
TROUBLE = (
    "W0000 00:00:1798274347.415431    9074 gpu_device.cc:2342] Cannot dlopen some GPU libraries.\n"
    '{"level": "INFO", "message": "from another thread"}\n'
    "F0000 00:00:1798274347.415432    9074 cpu_feature_guard.cc:56] It was compiled to use AVX, which is missing."
)
SCRIPT = f"""
import os
from statecast_models.device.backends.quiet import import_tensorflow
try:
    import_tensorflow()
except ImportError:
    pass
os.write(2, {NOTICES.encode()})
"""


@pytest.fixture
def load(tmp_path):
    """Imports a stand-in that writes `said` and then does `ending`. Returns the exit code and stderr."""

    def load(said, ending="", level="3"):
        (tmp_path / "tensorflow.py").write_text(f"import os\nos.write(2, {said.encode()})\n{ending}")
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": level}
        command = [sys.executable, "-c", SCRIPT]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, done.stderr

    return load


@pytest.mark.parametrize("ending", ["", "raise ImportError"])
def test_only_the_notices_of_the_import_are_dropped(load, ending):
    assert load(NOTICES * 1000 + TROUBLE, ending) == (0, TROUBLE + NOTICES)


def test_the_last_words_of_a_library_that_ends_the_process_are_kept(load):
    assert load(NOTICES + TROUBLE, "os.kill(os.getpid(), 9)") == (-signal.SIGKILL, TROUBLE)


def test_the_notices_can_be_asked_for(load):
    assert load(NOTICES, level="0") == (0, 2 * NOTICES)


def test_matplotlib_is_hidden_only_meanwhile_and_only_if_it_is_not_yet_imported(tmp_path):
    (tmp_path / "matplotlib.py").write_text("print('loaded')")
    script = """
from statecast_models.device.backends.quiet import without_matplotlib
for _ in range(2):
    with without_matplotlib():
        try:
            import matplotlib
        except ImportError:
            print("hidden")
    import matplotlib
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["hidden", "loaded"]
