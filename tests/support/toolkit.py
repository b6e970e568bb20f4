"""Whether the CUDA toolkit is here, and the programs under test were built with it."""

import shutil

import pytest

from .programs import BUILD

FLAGS = BUILD / "flags"
HAS_TOOLKIT = bool(shutil.which("nvcc")) and not (
    FLAGS.exists() and "-DISOTUNE_HAVE_CUDA=0" in FLAGS.read_text()
)
needs_toolkit = pytest.mark.skipif(not HAS_TOOLKIT, reason="no CUDA toolkit")
