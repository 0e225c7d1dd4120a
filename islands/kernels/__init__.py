"""How kernels are compiled and cached, and the mathematics that they share."""

import time

# `islands` imports this first, so a source file that changed since then may differ from the code in memory.
IMPORTED_AT = time.time()
