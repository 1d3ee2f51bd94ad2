"""Streaming LSTM forecasts for sensors on Kafka.

The names in `__all__` are the whole public Python API. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from statecast_models.core.errors import InputError, StatecastError

if TYPE_CHECKING:
    from statecast.api import Model, import_model, load, pretrained, train

__all__ = ["InputError", "Model", "StatecastError", "import_model", "load", "pretrained", "train"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command line starts without pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'statecast' has no attribute {name!r}")
    from statecast import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
