"""The `jaxscale` command's entry point."""

import sys

from jaxscale.common.interrupts import stopping_on_signals


def main() -> None:
    try:
        with stopping_on_signals():
            from jaxscale.frontends.cli import run_command  # slow enough to be interrupted

            run_command()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
