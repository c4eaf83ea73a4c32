"""A state as a file: an uncompressed zip of JSON and NumPy arrays."""

import io
import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from batten._errors import InputError
from batten._storage.state import DAMAGE, State, check_version, damaged

_DESCRIPTION = "fit.json"


def write_archive(state: State, file: BinaryIO) -> None:
    description = json.dumps(state["description"], allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has no date, so that the same fit makes the same file.
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), description)
        for name, array in state["arrays"].items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(array), (1, 0), allow_pickle=False)


def read_archive(content: bytes, name: str) -> State:
    """In time and memory that are bounded by the size of the file."""
    foreign = InputError(f"{name} is not a saved fit. Make one with fit.save(path) or --save.")
    if not content.startswith(b"PK"):
        raise foreign
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if _DESCRIPTION not in archive.namelist():
                raise foreign
            if any(own.compress_type != zipfile.ZIP_STORED for own in members):
                raise ValueError("it has been compressed")
            if sum(own.compress_size for own in members) > len(content):
                raise ValueError("its parts overlap")
            description = json.loads(archive.read(_DESCRIPTION))
            check_version(description, name)
            arrays = {
                own.filename.removesuffix(".npy"): _array(archive.read(own))
                for own in members
                if own.filename.endswith(".npy")
            }
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, EOFError, OSError, SyntaxError) as error:
        raise damaged(name, error) from error
    return State(description=description, arrays=arrays, objects=[])


def _array(content: bytes) -> NDArray[Any]:
    """Unlike `np.load`, this sets no memory aside on the word of a header."""
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, by_columns, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in "fiuMm" or by_columns or math.prod(shape) > len(content):
        raise ValueError("an array is of the wrong kind")
    values = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
    return values.astype(dtype.newbyteorder("="))
