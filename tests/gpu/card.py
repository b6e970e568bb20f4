"""What nvidia-smi says of the GPUs."""

import shutil
import subprocess


def query(field: str) -> list[str]:
    """One value for each GPU; none where there is no driver."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.stdout.split() if done.returncode == 0 else []


def used_mebibytes() -> int:
    return sum(map(int, query("memory.used")))
