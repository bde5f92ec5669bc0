"""The `eggshade` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # `-m` would look for the package in the current folder first.
    start = f"import sys; sys.path[:] = {sys.path!r}; from eggshade.__main__ import main; sys.exit(main())"
    return _native.main(["eggshade", *sys.argv[1:]], [sys.executable, "-c", start])


if __name__ == "__main__":
    sys.exit(main())
