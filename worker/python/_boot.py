"""What isotune-worker runs: `INTERPRETER _boot.py ROLE SETUP_FD`. Any Python can parse it."""

import json
import os
import sys


def main():  # type: () -> None
    if tuple(sys.version_info) < (3, 9):
        message = sys.executable + " is too old: isotune needs Python 3.9 or later"
        os.write(
            3, (json.dumps({"type": "error", "kind": "job", "message": message}) + "\n").encode()
        )
        return
    # This copy of the package must be the one in use, whichever other the interpreter has.
    package = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != package]
    sys.path.insert(0, os.path.dirname(package))
    from isotune._worker.main import run_role  # type: ignore[import-not-found]

    del sys.path[0]
    run_role(sys.argv[1], int(sys.argv[2]))


if __name__ == "__main__":
    main()
