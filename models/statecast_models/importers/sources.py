"""Telling a source's format by its content, and reading it."""

import zipfile
import zlib
from pathlib import Path

import h5py

from statecast_models.core.errors import InputError
from statecast_models.device.backends.quiet import import_tensorflow
from statecast_models.importers.checkpoint.files import find_prefix
from statecast_models.importers.checkpoint.read import read_checkpoint
from statecast_models.importers.keras.files import read_archive, read_hdf5
from statecast_models.importers.settings import ImportSettings
from statecast_models.importers.stack import Stack, Unfit

_FORMATS = "a .keras or .h5 file, or a TensorFlow checkpoint's prefix or folder"
_OF_CHECKPOINTS = ("activation", "recurrent_activation", "dense_activation", "forget_bias", "ignore")
# How a description fails that is not laid out as its library writes one.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, EOFError, zlib.error)


def read_source(path: Path, settings: ImportSettings) -> Stack:
    try:
        stack = _read(path, settings)
        if not any(layer.state_width for layer in stack.layers):
            raise Unfit("it has no LSTM or GRU layer")
    except Unfit as error:
        raise InputError(f"cannot import {path}: {error}") from None
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (*_MALFORMED, OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot import {path}: it is damaged ({type(error).__name__}); copy or save it again"
        ) from None
    return stack


def _read(path: Path, settings: ImportSettings) -> Stack:
    if prefix := find_prefix(path):
        import_tensorflow()
        return read_checkpoint(prefix, settings)
    if not path.is_file():
        raise Unfit(f"{'it holds no checkpoint' if path.is_dir() else 'there is no such file'}; name {_FORMATS}")
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if not (is_archive or h5py.is_hdf5(path)):
        raise Unfit(f"it is not {_FORMATS}")
    if flag := next((name for name in _OF_CHECKPOINTS if getattr(settings, name) not in (None, ())), None):
        raise Unfit(f"--{flag.replace('_', '-')} is for checkpoints, and a Keras file describes its layers itself")
    return read_archive(path) if is_archive else read_hdf5(path)
