"""The command line of each script in benches/."""

import sys
from collections.abc import Callable
from typing import NoReturn

from ..process import BenchError


def launch(main: Callable[[], int]) -> NoReturn:
    """Runs a command, and turns the failures that it expects into a message."""
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
