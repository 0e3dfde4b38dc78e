"""The named arrays of a NumPy or MATLAB file. Reading one never runs code."""

from __future__ import annotations

import math
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from readoutbench.errors import UserError
from readoutbench.store.hdf5 import member, open_plain

MOST_NUMBERS = 2**29
FAULTS = (ValueError, OSError, EOFError, TypeError, LookupError, zipfile.BadZipFile, zlib.error, MatReadError)


def _require_small(path: Path, numbers: int) -> None:
    if numbers > MOST_NUMBERS:
        raise UserError(f"{path} holds more than {MOST_NUMBERS:,} numbers, the limit; pool the features.")


def _from_numpy(path: Path) -> dict[str, np.ndarray]:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        _require_small(path, loaded.size)
        return {"features": loaded}
    with loaded:
        _require_small(path, sum(part.file_size for part in loaded.zip.infolist()) // 8)
        return dict(loaded)


def _from_old_matlab(path: Path) -> dict[str, np.ndarray]:
    """Up to MATLAB's format 7. A cell array of texts becomes an array of them."""
    _require_small(path, sum(math.prod(shape) for _, shape, _ in whosmat(path)))
    arrays = {}
    for name, value in loadmat(path).items():
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype != object:
            arrays[name] = value
        elif all(np.asarray(cell).dtype.kind == "U" for cell in value.ravel()):
            arrays[name] = np.array(["".join(cell) for cell in value.ravel()])
    return arrays


def _matlab_text(codes: np.ndarray) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le")


def _from_new_matlab(path: Path) -> dict[str, np.ndarray]:
    """MATLAB's format 7.3 is HDF5, with each array's axes reversed."""
    arrays = {}
    with open_plain(path) as file:
        members = {name: member(file, name) for name in file}
        stored = {name: one for name, one in members.items() if isinstance(one, h5py.Dataset)}
        _require_small(path, sum(one.size for one in stored.values()))
        for name, one in stored.items():
            kind = np.asarray(one.attrs.get("MATLAB_class", "")).astype(str).item()
            if kind == "char":
                arrays[name] = np.array([_matlab_text(row) for row in one[()].T])
            elif kind == "cell":
                cells = [member(file, file[reference].name) for reference in one[()].ravel()]
                if all(getattr(cell, "dtype", None) == np.uint16 for cell in cells):
                    _require_small(path, sum(cell.size for cell in cells))
                    arrays[name] = np.array([_matlab_text(cell[()]) for cell in cells])
            elif "MATLAB_object_decode" not in one.attrs:
                arrays[name] = one[()].T
    return arrays


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """A `.npy` file's one array is called `features`."""
    try:
        if path.suffix.lower() != ".mat":
            return _from_numpy(path)
        return _from_new_matlab(path) if h5py.is_hdf5(path) else _from_old_matlab(path)
    except FAULTS as error:
        raise UserError(
            f"{path} is damaged, or holds Python objects, which are never loaded ({str(error)[:80]}). "
            "Save it again with plain numbers, and the ids as text."
        ) from None
