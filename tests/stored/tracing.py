"""As `sitecustomize.py`, this notes each of the project's functions that a stage calls, in the folder CALLS."""

import atexit
import os
import sys
import threading
from pathlib import Path

called = {}


def note(frame, event, argument):
    module = frame.f_globals.get("__name__", "")
    is_ours = module.startswith(("mobility_core", "flows")) and frame.f_code.co_filename.endswith(".py")
    if is_ours and frame.f_code not in called and is_the_stages_work(frame):
        called[frame.f_code] = f"{module}.{frame.f_code.co_qualname}"


def is_the_stages_work(frame):
    """Not the command line's on its way to the stage, nor that of a module as it is imported."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == "<module>":
            return False
        if module.startswith("flows.stages.") or module == "concurrent.futures.thread":
            return True
        frame = frame.f_back
    return False


if "stage" in sys.orig_argv:
    stage = "-".join(sys.orig_argv[sys.orig_argv.index("stage") + 1 :])
    atexit.register(lambda: Path(os.environ["CALLS"], stage).write_text("\n".join(called.values())))
    sys.settrace(note)
    threading.settrace(note)
