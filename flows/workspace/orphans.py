"""No process goes on writing in a workspace after the run that started it was killed."""

import os
import threading
import time
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.2


def end_with_parent() -> None:
    """Stop this process as soon as the one that started it is gone."""
    watched = [psutil.Process()]
    parent = psutil.Process().parent()
    if parent and _is_shell_of_a_stage(parent):
        watched.append(parent)
    first_parents = [process.ppid() for process in watched]

    def watch() -> None:
        """The system gives an orphan a new parent."""
        with suppress(psutil.NoSuchProcess):
            while [process.ppid() for process in watched] == first_parents:
                time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _is_shell_of_a_stage(process: psutil.Process) -> bool:
    """DVC starts a stage through a shell. Bash gives way to the command, but dash stays between the two."""
    words = process.as_dict(["cmdline"], ad_value=[])["cmdline"]
    return "-c mobility stage " in " ".join(words)
