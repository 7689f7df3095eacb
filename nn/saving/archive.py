"""The file on disk: safetensors, with a JSON header in its metadata. Reading it runs no code."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from nn.data import Array

Path: TypeAlias = "str | os.PathLike[str]"

VERSION = 2  # the newest that can be read. A file has the oldest that is able to read it
_KEY = "stepgrad"


def write(path: Path, header: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write a complete new file beside the old one, and only then put it in its place."""
    import secrets
    import shutil

    from safetensors.numpy import save

    metadata = {_KEY: json.dumps({"version": 1} | header, default=_plain)}
    # safetensors takes an array's memory as it lies, so a transposed one would be scrambled.
    content = save({name: np.asarray(a, order="C") for name, a in arrays.items()}, metadata)
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save to {path}: the folder {folder} does not exist")
    draft = os.path.join(folder, f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def _plain(item: Any) -> Any:
    if isinstance(item, np.generic | np.ndarray):
        return item.tolist()
    if isinstance(item, range):
        return list(item)
    raise TypeError(f"cannot save {item!r:.60}: a setting must be a number, text or a list of them")


def read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, which is empty for a file from another library, and the arrays."""
    from safetensors import SafetensorError, safe_open

    with open(path, "rb") as raw:
        is_zip = raw.read(4) == b"PK\x03\x04"
    if is_zip:
        raise ValueError(
            f"{path} is a zip archive, as torch.save writes, and loading one can run code; write "
            "it with safetensors.torch.save_file(model.state_dict(), path) instead"
        )
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            header = _header(path, (file.metadata() or {}).get(_KEY))
            names = file.keys()
            for name in names:
                kind = file.get_slice(name).get_dtype()
                if kind not in ("F64", "F32", "F16", "BOOL") and kind[0] not in "IU":
                    raise ValueError(f"'{name}' in {path} is {kind}; save it as float32 instead")
            return header, {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise ValueError(f"{path} is cut short, damaged or not safetensors ({error})") from None


def _header(path: Path, text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        header: dict[str, Any] = json.loads(text)
        newer = header["version"] > VERSION
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ValueError(f"{path} is damaged: its stepgrad header cannot be read") from None
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, but this stepgrad reads only up to "
            f"{VERSION}; upgrade stepgrad to load it"
        )
    return header
