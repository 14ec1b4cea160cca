"""Replaces the catalog in a folder all at once, keeping every file that kernelc did not write.

The new folder is put together beside the old one, from hard links where nothing changed, and the two
are then exchanged in one system call. A folder that cannot be exchanged (the working folder, a mount
point, any on Windows) is updated file by file, additions first and its two entry points last.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..planning.errors import KernelcError
from .format import INDEX, PACKAGE, digest

LISTING = ".kernelc-files"
"""The files that the last build wrote, which are the only ones that the next may replace or remove."""
_ENTRY_POINTS = (INDEX, f"{PACKAGE}/__init__.py")


def publish(out: Path, files: Mapping[str, bytes]) -> None:
    out = Path(os.path.realpath(out))
    if out.exists() and not out.is_dir():
        raise KernelcError(f"{out} is a file, and the catalog needs a folder")
    files = {**files, LISTING: "".join(f"{name}\n" for name in sorted(files)).encode()}
    if all(_read(out, name) == data for name, data in files.items()):
        return
    from ..locks import exclusive

    with exclusive(f"publish-{digest(os.fsencode(out))[:16]}"):
        present = set(_files_under(out))
        ours = _listed(out) & present
        # Bytecode goes with its source, whoever wrote it.
        ours |= {name for name in present if _source_of_bytecode(name) in ours}
        changed = {name: data for name, data in files.items() if name not in present or _read(out, name) != data}
        if foreign := sorted(changed.keys() & present - ours):
            raise KernelcError(
                f"{out / foreign[0]} is in the way, and kernelc did not write it; move it or build elsewhere"
            )
        gone = ours - files.keys()
        if not _swap_in(out, changed, present - gone - changed.keys(), gone):
            _update_in_place(out, changed, gone)


def _read(out: Path, name: str) -> bytes | None:
    try:
        with open(os.path.join(out, name), "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        return None


def _listed(out: Path) -> set[str]:
    return {LISTING, *(_read(out, LISTING) or b"").decode(errors="replace").splitlines()}


def _files_under(folder: str | Path, prefix: str = "") -> Iterator[str]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files_under(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _source_of_bytecode(name: str) -> str | None:
    folder, found, file = name.rpartition("/__pycache__/")
    return f"{folder}/{file.partition('.')[0]}.py" if found else None


def _write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in {os.path.dirname(name) for name in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with open(os.path.join(folder, name), "wb") as file:
            file.write(data)


def _prune(folder: Path, gone: set[str]) -> None:
    """Remove the folders that only removed files were in."""
    parents = {parent for name in {os.path.dirname(name) for name in gone} for parent in Path(name, "_").parents}
    for parent in sorted(parents - {Path()}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def _swap_in(out: Path, changed: Mapping[str, bytes], kept: set[str], gone: set[str]) -> bool:
    if Path.cwd().is_relative_to(out) or os.path.ismount(out):
        return False
    staging = out.with_name(f".{out.name}.kernelc-staging")
    shutil.rmtree(staging, ignore_errors=True)  # A killed build's; it holds only links and our own files.
    try:
        try:
            staging.mkdir(parents=True)
            for folder, _, _ in os.walk(out):
                copy = staging / os.path.relpath(folder, out)
                copy.mkdir(exist_ok=True)
                shutil.copymode(folder, copy)
            for name in kept:
                os.link(os.path.join(out, name), os.path.join(staging, name), follow_symlinks=False)
        except OSError, NotImplementedError:
            return False
        _write_all(staging, changed)
        _prune(staging, gone)
        if not out.exists():
            staging.rename(out)
            return True
        if not _exchange(staging, out):
            return False
        # Whatever someone added while the new folder was being made.
        for name in set(_files_under(staging)) - kept - gone - changed.keys():
            os.renames(staging / name, out / name)
        return True
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically, where the system and the file system can."""
    import ctypes

    swap, current_folder = 2, -100  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS; AT_FDCWD.
    a, b = os.fsencode(first), os.fsencode(second)
    if sys.platform == "linux":
        return bool(ctypes.CDLL(None).renameat2(current_folder, a, current_folder, b, swap) == 0)
    return sys.platform == "darwin" and ctypes.CDLL(None).renamex_np(a, b, swap) == 0


def _update_in_place(out: Path, changed: Mapping[str, bytes], gone: set[str]) -> None:
    """Everything is written before anything is replaced, so only a kill between two renames can mix builds."""
    staging = out / ".kernelc-staging"
    listing = changed.get(LISTING) or _read(out, LISTING) or b""
    try:
        _write_all(staging, {**changed, LISTING: listing, "both": listing + (_read(out, LISTING) or b"")})
        (staging / "both").replace(out / LISTING)
        for name in sorted(
            {*changed, LISTING}, key=lambda name: (name == LISTING, name in _ENTRY_POINTS, (out / name).exists())
        ):
            if name == LISTING:
                for old in gone:
                    (out / old).unlink()
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)
        _prune(out, gone)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
