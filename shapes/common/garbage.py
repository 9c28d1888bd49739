"""Keeping Python's garbage collector from walking, again and again, objects that all live on:
those of a trace's record as it grows, and those of torch.
"""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from shapes.common.imports import once_imported

# What about 10,000 ops add. Python's own limit is 700 or 2,000, but an untraced loop adds only its
# garbage to the count, and so runs about as many ops between collections.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def collection_paused() -> Iterator[None]:
    """For our own work, which leaves next to no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def collection_slowed() -> Iterator[None]:
    """For the user's code, whose garbage may hold tensors and so must still be collected."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _OBJECTS_BETWEEN_COLLECTIONS:  # it is off, or another trace is open
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _OBJECTS_BETWEEN_COLLECTIONS:  # else the block chose its own
            gc.set_threshold(usual[0])


@contextmanager
def torch_left_uncollected() -> Iterator[None]:
    """Collections while torch loads, and at exit, would be a third of a short command's time.

    Nothing older than torch is ever collected, so no code of the user's may run before it loads.
    """
    with ExitStack() as loading:

        def loaded() -> None:
            gc.freeze()
            loading.close()

        loading.enter_context(collection_slowed())
        with once_imported("torch", loaded):
            yield
