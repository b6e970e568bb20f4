"""A libcuda.so.1 that finds no device, as the real one does with CUDA_VISIBLE_DEVICES empty."""

import subprocess
from pathlib import Path

import pytest

STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")

# Each process that calls cuInit leaves a file named by its pid.
ANSWERING = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int cuInit(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/initialised-%d", FOLDER, getpid());
    fclose(fopen(path, "w"));
    return 100;
}
int cuDriverGetVersion(int *version) { *version = 99000; return 0; }
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    name = strcmp(name, "cuGetProcAddress") ? name : "cuGetProcAddress_v2";
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    if (status) *status = !*function;
    return 0;
}
"""


def build(folder: Path) -> Path:
    """Returns the folder, for LD_LIBRARY_PATH."""
    if not STUB.exists():
        pytest.skip("needs the CUDA toolkit's stub library")
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", STUB], text=True).split()
    others = [name for name in symbols if name[:2] == "cu" and f"int {name}(" not in ANSWERING]
    source = ANSWERING + "".join(f"int {name}(void) {{ return 100; }}\n" for name in others)
    options = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f'-DFOLDER="{folder}"', "-xc", "-"]
    subprocess.run(
        ["cc", *options, "-o", folder / "libcuda.so.1"], input=source.encode(), check=True
    )
    (folder / "libcuda.so").symlink_to("libcuda.so.1")  # Triton before 3.6 links to this name
    return folder


def has_initialised(folder: Path, pid: int) -> bool:
    return (folder / f"initialised-{pid}").exists()
