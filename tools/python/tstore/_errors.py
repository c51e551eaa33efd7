"""The exceptions that tstore raises. Bad arguments raise IndexError, ValueError or TypeError, as in NumPy."""


class Error(Exception):
    """The base of tstore's own exceptions."""

    # KeyError would put the message in quotes, and OSError would reformat it.
    __str__ = Exception.__str__


class NotFoundError(Error, KeyError):
    """No such store, tensor, tag or file."""


class ExistsError(Error):
    """The name or path is taken."""


class ReadOnlyError(Error):
    """The store, snapshot or tensor does not accept writes."""


class ConflictError(Error):
    """Another commit changed what a transaction relied on. Nothing was written; see `Store.retry`."""


class BusyError(Error):
    """Another process or thread holds what the call needs."""


class ExpiredError(Error):
    """The snapshot's generation has been reclaimed."""


class CorruptError(Error):
    """Stored bytes or an input file are damaged."""


class UnsupportedError(Error):
    """The request is valid, but this version, kind of storage or filesystem cannot serve it."""


class IoError(Error, OSError):
    """A failure of the operating system, with its `errno`."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class NoSpaceError(IoError):
    """The disk or a quota is full."""
