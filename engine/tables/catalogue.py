"""The public datasets that can be named instead of a file. Each is made from pinned upstream files, once."""

import csv
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from topotext.engine.errors import DownloadError, InputError
from topotext.engine.files import ASSETS, cache_home, replacing
from topotext.engine.records.events import Report
from topotext.engine.tables.cells import guard_formula
from topotext.engine.tables.recipes import RECIPES
from topotext.engine.wording import listing

TIMEOUT_SECONDS = 30


class CatalogueEntry(Struct, frozen=True, kw_only=True):
    name: str
    summary: str
    rows: int
    labels: int
    credit: str
    size: int
    """The bytes to download."""
    downloaded: bool


class _File(Struct):
    path: str
    sha256: str
    size: int


class _Dataset(Struct):
    summary: str
    rows: int
    labels: int
    credit: str
    recipe: str
    files: list[_File]
    label_names: dict[str, str] = {}


class _Catalogue(Struct):
    address: str
    datasets: dict[str, _Dataset]


@cache
def _catalogue() -> _Catalogue:
    return msgspec.toml.decode((ASSETS / "catalogue.toml").read_bytes(), type=_Catalogue)


def names() -> list[str]:
    return list(_catalogue().datasets)


def entries() -> list[CatalogueEntry]:
    return [entry(name) for name in names()]


def entry(name: str) -> CatalogueEntry:
    dataset = _dataset(name)
    return CatalogueEntry(
        name=name,
        summary=dataset.summary,
        rows=dataset.rows,
        labels=dataset.labels,
        credit=dataset.credit,
        size=sum(file.size for file in dataset.files),
        downloaded=path_of(name).is_file(),
    )


def fetch(name: str, report: Report | None = None) -> Path:
    """The dataset as a CSV file, which appears whole or not at all."""
    dataset, path = _dataset(name), path_of(name)
    if path.is_file():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    progress = _Progress(entry(name).size, report)
    with TemporaryDirectory(prefix="topotext-") as folder:
        contents = [_download(name, file, Path(folder), progress) for file in dataset.files]
    rows = list(RECIPES[dataset.recipe](contents))
    columns = ("text", "label", "split")[: len(rows[0])]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for text, label, *split in rows:
            writer.writerow([guard_formula(text.strip()), dataset.label_names.get(label, label), *split])
    return path


def _dataset(name: str) -> _Dataset:
    if name not in _catalogue().datasets:
        raise InputError("No such dataset", f"The catalogue has no {name!r}.", f"It has {listing(names(), 20)}.")
    return _catalogue().datasets[name]


def path_of(name: str) -> Path:
    return cache_home() / "datasets" / f"{name}.csv"


class _Progress:
    """The part of a tqdm bar that pooch calls, counting over all of a dataset's files."""

    def __init__(self, size: int, report: Report | None) -> None:
        self.size = size
        self.report = report
        self.done = self.end_of_file = self.total = 0

    def next_file(self, size: int) -> None:
        self.done, self.end_of_file = self.end_of_file, self.end_of_file + size
        self.update(0)

    def update(self, count: int) -> None:
        self.done = min(self.done + count, self.end_of_file)
        if self.report:
            self.report("download", self.done, self.size, "bytes")

    def reset(self) -> None:
        """pooch ends a file by emptying the bar and filling it again, which would only flicker."""

    def close(self) -> None:
        pass


def _download(name: str, file: _File, folder: Path, progress: _Progress) -> str:
    import pooch
    import requests

    url = f"{(os.environ.get('TOPOTEXT_DATA_URL') or _catalogue().address).rstrip('/')}/{file.path}"
    target = folder / file.sha256
    progress.next_file(file.size)
    try:
        # The downloader alone, since `pooch.retrieve` logs to the terminal.
        pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)(url, str(target), None)
    except requests.RequestException as error:
        reason = "the connection failed"
        if error.response is not None:
            reason = f"the server answered {error.response.status_code}"
        advice = "Check the network, or set TOPOTEXT_DATA_URL to a mirror. `sample` and your own files need neither."
        raise DownloadError(f"Cannot download {name}", f"Fetching {url}, {reason}.", advice) from error
    if pooch.file_hash(str(target)) != file.sha256:
        advice = "Try again. If it persists, a proxy or the mirror in TOPOTEXT_DATA_URL is serving another file."
        raise DownloadError(f"Damaged download of {name}", f"{url} does not match its checksum.", advice)
    return target.read_bytes().decode("utf-8-sig")
