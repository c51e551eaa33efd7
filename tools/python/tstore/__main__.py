"""The `tstore` command."""

import os
import signal
import sys

from . import _core


def main() -> int:
    # End by these signals as any command does, with no traceback.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_cli([b"tstore", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
