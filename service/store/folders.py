"""Uploads, and a folder of files for each job. A job links to its uploads where it can, to save their space."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from islands.errors import JobError
from islands.io.files import check_names, is_script, lay_out
from islands.spec.job import Upload
from service.store.database import write_faults_named

_UNUSED_UPLOAD_SECONDS = 24 * 3600


class Folders:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._uploads, self._jobs = data / "uploads", data / "jobs"
        self._uploads.mkdir(exist_ok=True, mode=0o700)
        self._jobs.mkdir(exist_ok=True, mode=0o700)

    def of(self, job: str) -> Path:
        return self._jobs / job

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        """A file to receive an upload in, which vanishes unless `keep_upload` is called."""
        with write_faults_named(self._data), tempfile.NamedTemporaryFile(dir=self._uploads, delete=False) as file:
            try:
                yield file
            finally:
                Path(file.name).unlink(missing_ok=True)

    def keep_upload(self, draft: IO[bytes]) -> str:
        """Returns its id, which is its SHA-256."""
        draft.flush()
        os.fsync(draft.fileno())
        with open(draft.name, "rb") as file:
            id = hashlib.file_digest(file, "sha256").hexdigest()
        try:
            os.utime(self._uploads / id)
        except FileNotFoundError:
            os.rename(draft.name, self._uploads / id)
        return id

    def create(self, job: str, files: Mapping[str, str | Upload]) -> None:
        check_names(files)
        with write_faults_named(self._data):
            lay_out(self.of(job), {name: text for name, text in files.items() if isinstance(text, str)})
            for name, entry in files.items():
                if isinstance(entry, Upload):
                    source, path = self._uploads / entry.upload, self.of(job) / name
                    if not re.fullmatch("[0-9a-f]{64}", entry.upload) or not source.exists():
                        raise JobError(
                            f"files.{name}", "names no upload; send the file to POST /v1/files, and use its id"
                        )
                    path.parent.mkdir(parents=True, exist_ok=True)
                    try:
                        os.link(source, path)
                    except OSError:  # many network file systems have no hard links
                        shutil.copy(source, path)
                        source.with_suffix(f".{job}").touch()  # tells `sweep_uploads` what a link would

    def sync(self, job: str) -> None:
        """Makes the job's files survive a power cut."""
        if self.of(job).exists():
            for path in [*self.of(job).rglob("*"), self.of(job), self._jobs]:
                with write_faults_named(self._data):
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)

    def remove(self, job: str) -> None:
        shutil.rmtree(self.of(job), ignore_errors=True)

    def sweep_uploads(self) -> None:
        """Removes those that no job holds, a day after they were sent."""
        copied = {mark.stem for mark in self._uploads.glob("*.*") if self.of(mark.suffix[1:]).exists()}
        for path in self._uploads.iterdir():
            with suppress(FileNotFoundError):
                facts = path.stat()
                held = facts.st_nlink > 1 or path.stem in copied
                if not held and facts.st_mtime < time.time() - _UNUSED_UPLOAD_SECONDS:
                    path.unlink()


def executables(spec: dict[str, Any]) -> set[str]:
    return {
        name
        for name, entry in spec["files"].items()
        if (is_script(entry) if isinstance(entry, str) else entry["executable"])
    }
