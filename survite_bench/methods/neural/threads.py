"""The threads that a network computes on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes longer than predicting a block of rows, so it is done once.
_LIBRARIES = ThreadpoolController()


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Give torch this many threads and NumPy one, then put the caller's counts back."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _LIBRARIES.select(internal_api="openblas").limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)
