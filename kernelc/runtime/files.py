"""Inputs and outputs as .npy and .npz files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile
from zlib import error as DecompressionError

import numpy as np

from kernelc.planning.errors import KernelcError
from kernelc.planning.signature import Signature, suggestion
from kernelc.runtime.layout import Array


def load_inputs(signature: Signature, files: Iterable[str]) -> dict[str, Array]:
    """Each is `PORT=FILE`, a .npy file for the first input not yet given, or a .npz file of arrays named by port."""
    inputs: dict[str, Array] = {}
    for text in files:
        port, equals, path = text.partition("=")
        if not equals or Path(text).is_file():
            port, path = "", text
        for name, array in _load(path, port).items():
            name = name or next((each for each in signature.inputs if each not in inputs), "")
            if not name:
                raise signature.error(f"{path} is one file too many; the inputs are {', '.join(signature.inputs)}")
            if name not in signature.inputs:
                raise signature.error(f"there is no input `{name}` for {path}{suggestion(name, signature.inputs)}")
            if name in inputs:
                raise signature.error(f"input `{name}` is given twice")
            inputs[name] = array
    return inputs


def _load(path: str, port: str) -> dict[str, Array]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {port: loaded}
        with loaded:
            return {port: loaded[port]} if port else dict(loaded)
    except KeyError:
        raise KernelcError(f"{path} has no array called `{port}`") from None
    except ValueError, EOFError, MemoryError, BadZipFile, DecompressionError, TokenError:
        raise KernelcError(f"{path} is not a readable .npy or .npz file of numbers") from None


def save_outputs(path: Path, outputs: Mapping[str, Array]) -> None:
    if path.suffix == ".npz":
        np.savez(path, **dict[str, Any](outputs))
    elif len(outputs) == 1:
        np.save(path, next(iter(outputs.values())))
    else:
        raise KernelcError(f"a .npy file holds one array, but the outputs are {', '.join(outputs)}; name a .npz file")
