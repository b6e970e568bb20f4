"""From the setup message to a role."""

from __future__ import annotations

import json
import os

from .job import Job
from .link import LINK_FD, Link, run_and_exit


def run_role(role: str, setup_fd: int) -> None:
    with open(setup_fd, "rb") as file:
        if file.seekable():
            file.seek(0)
        setup = json.load(file)
    os.set_inheritable(LINK_FD, False)
    link = Link(LINK_FD)
    if role == "probe":
        from .probe import probe

        run_and_exit(link, lambda: link.send(probe(Job.of(setup))))
    else:
        from .serve import serve

        run_and_exit(link, lambda: serve(setup, link))
