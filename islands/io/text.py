"""Reads text files as editors and spreadsheets save them. Importing this is cheap."""

from pathlib import Path

from islands.errors import JobError


def read_text(path: Path, field: str) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with no byte-order mark and with every line ending in a line feed."""
    from bs4.dammit import UnicodeDammit

    try:
        data = path.read_bytes()
    except OSError as error:
        raise JobError(field, f"cannot read {path.name}: {error.strerror}") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise JobError(field, f"{path.name} is not plain text; save it as UTF-8 text, or export a workbook as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n")
