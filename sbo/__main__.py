"""The entry of the `sbo` command."""

import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe would get the system's code page, which lacks most units' letters.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        from sbo.cli.main import app

        app(prog_name="sbo")
    except KeyboardInterrupt:
        # Ctrl-C while the command was still loading.
        sys.exit(130)


if __name__ == "__main__":
    main()
