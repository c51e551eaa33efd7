"""A memory-mapped, out-of-core tensor store. Start with `tstore.open`.

`tstore.torch`, `tstore.xarray` and `tstore.dask` need those libraries, and are imported separately.
"""

from ._appender import Appender
from ._attrs import Attributes
from ._core import version as __version__
from ._errors import (
    BusyError,
    ConflictError,
    CorruptError,
    Error,
    ExistsError,
    ExpiredError,
    IoError,
    NoSpaceError,
    NotFoundError,
    ReadOnlyError,
    UnsupportedError,
)
from ._files import export_file, import_file
from ._lazy import Lazy
from ._ragged import RaggedTensor
from ._remotes import gc, pull
from ._reports import Damage, Difference, Held, LogEntry, Traffic, Usage
from ._rows import RaggedArray
from ._store import Snapshot, Store, Transaction, open, repair
from ._tensor import Tensor

__all__ = [
    "Appender",
    "Attributes",
    "BusyError",
    "ConflictError",
    "CorruptError",
    "Damage",
    "Difference",
    "Error",
    "ExistsError",
    "ExpiredError",
    "Held",
    "IoError",
    "Lazy",
    "LogEntry",
    "NoSpaceError",
    "NotFoundError",
    "RaggedArray",
    "RaggedTensor",
    "ReadOnlyError",
    "Snapshot",
    "Store",
    "Tensor",
    "Traffic",
    "Transaction",
    "UnsupportedError",
    "Usage",
    "__version__",
    "export_file",
    "gc",
    "import_file",
    "open",
    "pull",
    "repair",
]
