"""How many threads numerical libraries use. A long sum rounds differently for each number of them."""

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def thread_count(cpus: float) -> int:
    return max(int(cpus), 1)


def thread_environment(cpus: float) -> dict[str, str]:
    """Libraries read it as they load."""
    return dict.fromkeys(_VARIABLES, str(thread_count(cpus)))
