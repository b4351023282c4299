"""How every command ends: a message that names the cause, and an exit code."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from enum import IntEnum

import typer

from sbo.core.files import is_disk_full


class Exit(IntEnum):
    DONE = 0
    STOPPED = 1
    BAD_INPUT = 2
    INFEASIBLE = 3
    INTERRUPTED = 130


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the errors that a user can mend into one message. Anything else is a bug, and keeps its traceback."""

    @functools.wraps(command)
    def run(*arguments: object, **options: object) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
                command(*arguments, **options)
        except (typer.Exit, typer.Abort, BrokenPipeError):
            raise
        except (ValueError, ImportError, OSError, RuntimeError) as error:
            if os.environ.get("SBO_DEBUG"):
                raise
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
            advice = "; make room there, then run the same command again" * is_disk_full(error)
            typer.echo(f"error: {named or error}{advice}", err=True)
            bad_input = isinstance(error, ValueError | ImportError | FileNotFoundError | FileExistsError)
            raise typer.Exit(Exit.BAD_INPUT if bad_input else Exit.STOPPED) from None

    return run
