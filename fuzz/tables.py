"""Any text is read as finite numbers or refused with a JobError: `python -m fuzz.tables -max_total_time=60`."""

import sys
from contextlib import suppress

import atheris
import numpy as np

with atheris.instrument_imports(include=["islands"]):
    from islands.errors import JobError
    from islands.io.tables import Table

# Most bytes stand for a piece of a table, so that mutations reach the deeper rules.
_PIECES = [*'\n\n\n,,;\t |"#.-\u00a0', "1", "25", "1,500", "0.5", "e9", "x", "Total", "NA", "1,2\n", "3;4,5\n", "a,b\n"]


def read(data: bytes) -> None:
    text = "".join(_PIECES[byte % len(_PIECES)] if byte < 224 else chr(byte - 223) for byte in data)
    with suppress(JobError):
        table = Table(text.replace("\r", "\n"), "data.csv", "file")
        for columns in (table.numeric, range(table.width)):
            values = table.numbers(columns)
            assert values.shape[1] == len(columns) and len(values) and np.isfinite(values).all()


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
