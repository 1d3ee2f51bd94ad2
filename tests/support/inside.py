"""For the tests that look inside a model."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from statecast import cli
from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Probe, fingerprint
from tests.support.models import random_model

PEEPHOLES = ["peephole_input", "peephole_forget", "peephole_output"]


def command(*arguments):
    """Runs the command line in this process. Returns the exit code, stdout and stderr."""
    with (
        patch.object(sys, "argv", ["statecast", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as error,
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    return ended.value.code, out.getvalue(), error.getvalue()


def with_peepholes(**spec):
    """A random model whose peepholes are not zero, as a new network's are."""
    model, random = random_model(peepholes=True, **spec), np.random.default_rng(0)
    for name, weight in model.weights.items():
        if "peephole" in name:
            weight[:] = random.normal(0, 0.3, weight.shape)
    wave, name = model.probe.readings, fingerprint(model.spec.model_dump(mode="json"), model.weights)
    model = replace(model, fingerprint=name, probe=None)
    return replace(model, probe=Probe(wave, Forecaster(model, open_backend("cpu"), 1).probe(wave)))
