"""Small jobs for the host back end."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# WORK = 1 wins by a margin that survives a loaded machine.
SCALE_SOURCE = """\
void scale(float *out, const float *x, int n)
{
    for (volatile int spin = 0; spin < (WORK - 1) * 200000; spin++)
        ;
    for (int i = 0; i < n; i++)
        out[i] = 2 * x[i];
}
"""

FAULTY_SOURCE = """\
#if STAGES == 4 && TILE == 64
#error out of room
#endif
void scale(float *out, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = 2 * x[i];
    if (STAGES > 1 && TILE < 32)
        out[n] = 0;
}
"""


def scale_job(**changes: Any) -> dict[str, Any]:
    """The job for SCALE_SOURCE. A change to None removes that key."""
    job = {
        "name": "scale",
        "language": "c",
        "source": "scale.c",
        "kernel": "scale",
        "problem": {"N": 1024},
        "parameters": {"WORK": [1, 2, 3]},
        "arguments": [
            {"name": "out", "type": "f32", "count": "N", "role": "out"},
            {"name": "x", "type": "f32", "count": "N", "fill": "normal"},
            {"name": "n", "type": "i32", "value": "N"},
        ],
        "default": {"WORK": 2},
        **changes,
    }
    return {key: value for key, value in job.items() if value is not None}


def write_job(
    folder: Path,
    job: Mapping[str, Any] | None = None,
    source: str = SCALE_SOURCE,
    files: Mapping[str, str | bytes] | None = None,
) -> Path:
    """Writes NAME.json, its source and further files, and returns the job file's path."""
    job = scale_job() if job is None else job
    path = folder / f"{job.get('name', 'job')}.json"
    contents: dict[str, str | bytes] = {path.name: json.dumps(job, indent=1)}
    if "source" in job:
        contents[job["source"]] = source
    for name, content in {**contents, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def faulty_job(folder: Path, **changes: Any) -> Path:
    """Writes a job for FAULTY_SOURCE: of its 24 configs, 8 overrun and 2 do not compile."""
    parameters = {"STAGES": [1, 2, 4], "TILE": [8, 16, 32, 64], "UNUSED": [1, 2]}
    default = {"STAGES": 1, "TILE": 32, "UNUSED": 1}
    job = scale_job(parameters=parameters, default=default, **changes)
    return write_job(folder, job, FAULTY_SOURCE)
