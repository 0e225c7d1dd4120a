"""Fuzzes the formula language: `python -m fuzz.formulas -max_total_time=60`.

A formula is either refused with a JobError, or scores a row the same alone and in a batch. Findings become cases in
tests/formulas/test_jobs.py.
"""

import sys
import warnings

import atheris
import numba  # noqa: F401  (loaded first, so that it is not instrumented)
import numpy as np

import islands.formulas.interpreter  # noqa: F401  (Numba cannot compile instrumented code)

with atheris.instrument_imports(include=["islands.formulas", "islands.problems.custom"]):
    from islands.errors import JobError
    from islands.formulas.functions import FUNCTIONS
    from tests.formulas.building import build, random_genes

ATOMS = [
    "x",
    "y",
    "k",
    "b",
    "p",
    "alloy",
    "D",
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "1e30",
    "inf",
    "(inf-inf)",
    "None",
    "...",
    "True",
    "'al'",
    "[]",
    "[0,1]",
    "x[:0]",
    "(D*x)",
    "(x>0)",
    "(D>0)",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "^", "@", "&", "|", "<", "<=", "==", "!=", ">", ",", ":", "and", "or", "in"]
FORMS = ["-{}", "~{}", "(not {})", "{}.T", "[{}]", "[{},{}]", "{}[{}]", "{}[{},{}]", "{}[{}:{}]", "({} if {} else {})"]
KEYWORDS = ["", "", "", "axis=", "keepdims=", "ord=", "ddof="]
DEFINE = {"D": (np.arange(25.0).reshape(5, 5) - 9).tolist()}
GENES = random_genes(build(minimize="y"), 9)


def expression(source: atheris.FuzzedDataProvider, depth: int) -> str:
    """Random text seldom parses, so most inputs steer a grammar."""
    pick, form = source.PickValueInList, source.ConsumeIntInRange(0, 4) if depth else 0
    if form == 0:
        return pick(ATOMS)
    if form == 1:
        return f"({expression(source, depth - 1)} {pick(OPERATORS)} {expression(source, depth - 1)})"
    if form == 2:
        text = pick(FORMS)
        return text.format(*(expression(source, depth - 1) for _ in range(text.count("{}"))))
    others = [pick(KEYWORDS) + expression(source, depth - 1) for _ in range(source.ConsumeIntInRange(0, 2))]
    return f"{pick(list(FUNCTIONS))}({', '.join([expression(source, depth - 1), *others])})"


def check(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    mode = source.ConsumeIntInRange(0, 4)
    formula = expression(source, 3) if mode else source.ConsumeUnicode(200)
    job = {"constraints": [formula]} if mode == 1 else {"constraints": ["r <= 0"], "define": DEFINE | {"r": formula}}
    try:
        problem = build(**{"minimize": "y", "define": DEFINE} | job)
        together, alone = problem.score(GENES, None), problem.score(GENES[-1:], None)
        problem.outputs(GENES[0], {})
        assert together.excess[-1].tobytes() == alone.excess.tobytes()
        assert not np.isnan(together.violation).any()
    except JobError:
        pass
    except Exception as error:
        error.add_note(f"formula: {formula!r}")
        raise


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
