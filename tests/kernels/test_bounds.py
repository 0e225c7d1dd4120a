"""With NUMBA_BOUNDSCHECK=1, as in `make test-bounds`, every kind of kernel really checks its indices."""

import numpy as np
import pytest
from numba import config

from islands.applications.tsp.compiled import entry_point, inlined_before_typing, internal, internal_inlined, unsigned
from islands.kernels.decorators import inlined, inlined_no_refcount, kernel, reassociated
from islands.kernels.intrinsics import pointer

pytestmark = pytest.mark.skipif(not config.BOUNDSCHECK, reason="bounds checks are off")
VALUES = np.arange(8.0)[:4]  # so that an unchecked read is harmless


@pytest.mark.parametrize("outer", [kernel, inlined_no_refcount, entry_point])
@pytest.mark.parametrize(
    "inner", [kernel, inlined, inlined_no_refcount, reassociated, internal, internal_inlined, inlined_before_typing]
)
def test_a_helper_is_checked_inside_its_caller(outer, inner):
    helper = inner(lambda values, place: values[unsigned(place)])
    caller = outer(lambda values, place: helper(values, place))
    assert caller(VALUES, 3) == 3
    with pytest.raises(IndexError):
        caller(VALUES, 4)


def test_pointers_are_checked():
    read = kernel(lambda values, place: pointer(pointer(values, 1), 1)[place])
    assert read(VALUES, 1) == 3
    with pytest.raises(IndexError):
        read(VALUES, 2)
