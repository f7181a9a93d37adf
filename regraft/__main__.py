"""Starting the program where perhaps only the client's requirements are installed."""

import sys


def launch() -> None:
    try:
        from regraft.cli.main import main

        main()
    except ModuleNotFoundError as fault:
        sys.exit(
            f"Error: {fault}. The regraft program needs the full install, not the client's: "
            "run `pip install .` in regraft's clone."
        )


if __name__ == "__main__":
    launch()
