"""The asv suite. A benchmark's last parameter is its size, and the smallest size comes first.

asv imports this folder as a package of its own, so its modules import each other relatively.
"""

import os

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"
