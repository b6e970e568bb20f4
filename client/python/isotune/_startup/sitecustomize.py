"""`isotune.install()` puts this folder on PYTHONPATH, for the program's children.

Any Python must be able to parse it.
"""

import importlib
import os
import sys

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]

# isotune's own workers may be handed the path, but never this variable.
if os.environ.get("_ISOTUNE_INSTALL") and tuple(sys.version_info) >= (3, 9):
    util = importlib.import_module("importlib.util")
    if util.find_spec("isotune"):
        importlib.import_module("isotune._dropin").replace_tuners()

# The file that this one hides still runs. If there is none, Python expects the ImportError.
del sys.modules["sitecustomize"]
importlib.import_module("sitecustomize")
