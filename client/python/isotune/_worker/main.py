"""From the setup message to a role."""

from __future__ import annotations

import os

from .job import Job
from .link import LINK_FD, Link, run_and_exit


def run_role(role: str, setup_fd: int) -> None:
    job = Job.read(setup_fd)
    os.set_inheritable(LINK_FD, False)
    link = Link(LINK_FD)
    if role == "probe":
        from .probe import probe

        run_and_exit(link, lambda: link.send(probe(job)))
    else:
        from .serve import serve

        run_and_exit(link, lambda: serve(job, link))
