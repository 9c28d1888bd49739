"""Where the `shapes` command starts."""

import gc
import sys


def main() -> None:
    gc.disable()  # until the command is loaded
    try:
        from shapes.cli import app  # here, so that an early Ctrl-C is quiet too

        app.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
