"""Inputs and outputs at `s3://` and other fsspec addresses. All the work is done on local copies."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import has_magic
from pathlib import Path, PurePosixPath
from typing import Any

from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import scratch_folder

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+(://|::)", re.IGNORECASE)


class StorageError(MobilityError):
    """A remote file could not be read or written. A later try may succeed."""

    exit_status = 69


def is_address(name: str | Path) -> bool:
    return isinstance(name, str) and bool(_ADDRESS.match(name))


def without_password(address: str | Path) -> str:
    """An address as a message may show it."""
    return re.sub(r"//[^/]*@", "//", str(address)).rstrip("/")


@contextmanager
def local_inputs(names: Sequence[str | Path], scratch: Path | None = None) -> Iterator[list[Path]]:
    """The paths of some files or folders. What lies at an address is downloaded, and kept until the block ends.

    The copies lie in a hidden folder under `scratch`, or else in the system's temporary folder.
    """
    if not any(map(is_address, names)):
        yield [_existing(name) for name in names]
        return
    with scratch_folder("remote", scratch) as folder:
        paths = []
        for number, name in enumerate(names):
            paths += _download(str(name), folder / str(number)) if is_address(name) else [_existing(name)]
        yield paths


@contextmanager
def local_input(name: str | Path | None, scratch: Path | None = None) -> Iterator[Path | None]:
    """As `local_inputs`, for one file that need not be given."""
    if name is None:
        yield None
        return
    with local_inputs([name], scratch) as paths:
        if len(paths) > 1:
            raise SettingsError(f"{without_password(name)} matches {len(paths)} files. Name one.")
        yield paths[0]


@contextmanager
def local_output(name: str | Path, scratch: Path | None = None) -> Iterator[Path]:
    """The path to write a file to. For an address, the file is uploaded if the block succeeds."""
    if not is_address(name):
        yield Path(name)
        return
    address = str(name)
    with _reaching(address):
        storage, remote_path = _open_storage(address)
        if storage.isdir(remote_path):  # this also tries the connection, before any work is done
            raise SettingsError(f"The output {without_password(address)} is a folder. Name a file.")
    with scratch_folder("remote", scratch) as folder:
        path = folder / PurePosixPath(remote_path).name
        yield path
        with _reaching(address):
            storage.put_file(str(path), remote_path)


def _existing(name: str | Path) -> Path:
    if not Path(name).exists():
        raise SettingsError(f"There is no file or folder {name}.")
    return Path(name)


def _download(address: str, folder: Path) -> list[Path]:
    """Copy what an address names, with its whole path, as folders above it such as `day=7` can give columns."""
    with _reaching(address):
        storage, remote_path = _open_storage(address)
        if storage.exists(remote_path):
            matches = [remote_path]
        else:
            matches = storage.glob(remote_path) if has_magic(remote_path) else []  # no shell could expand it
        if not matches:
            raise SettingsError(f"There is no file or folder {without_password(address)}.")
        for match in matches:
            files = [file for file in storage.find(match) if not file.endswith("/")]  # S3 marks folders with objects
            copies = [_copy_of(file, folder) for file in files]
            for copy in copies:
                copy.parent.mkdir(parents=True, exist_ok=True)
            storage.get(files, list(map(str, copies)))
    return [_copy_of(match, folder) for match in matches]


def _copy_of(remote_path: str, folder: Path) -> Path:
    """An object's name may hold `..`, which must not lead out of the folder."""
    return folder.joinpath(*(part for part in remote_path.split("/") if part != ".."))


def _open_storage(address: str) -> tuple[Any, str]:
    """The fsspec file system of an address, and the path within it."""
    from fsspec.core import url_to_fs

    try:
        storage, remote_path = url_to_fs(address, use_listings_cache=False)
    except ImportError as error:
        remedy = 'Run `pip install "mobility-core[s3]"`' if address.startswith("s3") else str(error)
        raise SettingsError(f"{without_password(address)} needs a package that is not installed. {remedy}.") from None
    except ValueError as error:
        raise SettingsError(f"{without_password(address)} is no address that fsspec knows: {error}.") from None
    return storage, remote_path


@contextmanager
def _reaching(address: str) -> Iterator[None]:
    """Each kind of storage has exceptions of its own. Their texts may name a user's file, so only the kind is told."""
    try:
        yield
    except MobilityError:
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        raise StorageError(
            f"{without_password(address)} cannot be used ({cause}). Check the address, the credentials and, for a "
            "server other than Amazon's, AWS_ENDPOINT_URL."
        ) from None
