import os
import subprocess
import sys
from pathlib import Path

import pytest

from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.serving import folder
from tests.support.models import random_model

ROOT = Path(__file__).parents[3]

SCRIPT = """
import sys
from pathlib import Path
sys.modules["tensorflow"] = None  # as on a machine without it

import pytest
from statecast_models.serving import folder, shipped
from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Forecaster

assert open_backend().name == "jax"
Forecaster(folder.load(Path(sys.argv[1])), open_backend(), 1)  # checks the probe, which TensorFlow computed
Forecaster(shipped.pretrained(), open_backend(), 1)
training = "tests/models/training/test_training.py::test_training_learns_a_daily_rhythm_and_calibrates_its_band"
suites = ["device/test_engine", "device/test_cells", "training/test_training_device", "kinds/test_stored"]
suites.append("training/test_tuning_device")
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *(f"tests/models/{name}.py" for name in suites), training]))
"""


@pytest.mark.slow
def test_jax_passes_the_same_suite_without_tensorflow(tmp_path):
    folder.save(random_model(), tmp_path / "model")
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "model"],
        cwd=ROOT,
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


LOWERING = """
import jax, jax.export
jit = jax.jit

def lowering(function, **options):
    compiled = jit(function, **options)
    def call(*arguments):
        text = jax.export.export(compiled, platforms=["cuda"])(*arguments).mlir_module()
        products = [line for line in text.splitlines() if "dot_general" in line and "stablehlo" in line]
        assert "custom_call" not in text and all("HIGHEST" in line for line in products)
        print(arguments[-1].shape, len(products) > 0)
        return compiled(*arguments)
    return call

from statecast_models.device.backends import open_backend
from statecast_models.device.engine import Engine
from statecast_models.serving import shipped

backend, model, jax.jit = open_backend(), shipped.pretrained(), lowering
Engine(model.kind.network(model.weights, backend), backend, 2000, model.kind.shapes).warm()
"""


@pytest.mark.slow
def test_the_pretrained_step_lowers_for_cuda_in_full_precision_with_no_call_back_to_the_host():
    """Which needs no GPU, and is no proof that it runs on one."""
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    result = subprocess.run([sys.executable, "-c", LOWERING], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {f"{tuple(shape)} True" for shape in Pretrained.shapes} <= set(result.stdout.splitlines())
