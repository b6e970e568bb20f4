"""Uses a generated header, as C and as C++."""

import shutil
import subprocess
from pathlib import Path

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def compile_and_run(folder: Path, body: str) -> str:
    """Returns what `body` prints, as the main function of a program that includes tuned.h."""
    source = f'#include <stdio.h>\n#include "tuned.h"\nint main(void) {{ {body} return 0; }}\n'
    (folder / "main.c").write_text(source)
    subprocess.run(["cc", "-std=c11", *STRICT, "main.c"], cwd=folder, check=True)
    if shutil.which("c++"):
        subprocess.run(["c++", *STRICT, "-fsyntax-only", "-xc++", "main.c"], cwd=folder, check=True)
    return subprocess.check_output(["./a.out"], cwd=folder, text=True)
