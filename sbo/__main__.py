"""The entry of the `sbo` command."""

import sys


def main() -> None:
    try:
        from sbo.cli.main import app

        app(prog_name="sbo")
    except KeyboardInterrupt:
        # Ctrl-C while the command was still loading.
        sys.exit(130)


if __name__ == "__main__":
    main()
