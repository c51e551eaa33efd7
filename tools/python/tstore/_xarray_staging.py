"""Computing a dataset's Dask arrays once, ahead of a transaction that may have to run again."""

import contextlib
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from ._cf_strings import encode_strings, objects_of, string_type
from ._store import Store
from ._xarray_variables import LazyTensor

_RESIDENT_BYTES = 32 << 20


class _InMemory:
    """Takes blocks as a tensor would."""

    chunks = None

    def __init__(self, variable: xr.Variable) -> None:
        self.values = np.empty(variable.shape, variable.dtype)

    def __setitem__(self, key: Any, block: Any) -> None:
        self.values[(*key, ...)] = block


@contextlib.contextmanager
def staged(variables: Mapping[str, xr.Variable], store: Store) -> Iterator[dict[str, xr.Variable]]:
    """The same variables without Dask. Large ones lie in a transaction that is never committed."""
    from ._computing import compute_into  # Needs Dask.

    result, fillings, room = dict(variables), [], _RESIDENT_BYTES
    with contextlib.closing(store.transaction()) as scratch:
        for name, variable in variables.items():
            if variable.chunks is None:
                continue
            strings, source = string_type(variable), variable.data
            target: Any
            if variable.nbytes <= room or (variable.dtype == object and strings is None):
                room -= min(room, variable.nbytes)
                target = _InMemory(variable)
                data: Any = target.values
            else:
                dtype = variable.dtype.newbyteorder("=") if strings is None else strings
                target = scratch.create(uuid.uuid4().hex, variable.shape, dtype, codec="zstd:1")
                data = indexing.LazilyIndexedArray(LazyTensor(target, dtype if strings is None else objects_of(dtype)))
                if strings is not None:
                    source = encode_strings(xr.Variable(variable.dims, source), name, strings).data
            fillings.append((target, source))
            result[name] = xr.Variable(variable.dims, data, variable.attrs, variable.encoding, fastpath=True)
        compute_into(fillings, store.path)
        yield result
