"""Commands that cannot outlive the process that starts them.

A small guard stands between the two and listens on a pipe. A byte asks it to stop the command gently. If the pipe
just ends, as it does when the starter is killed, the guard kills the command and all that it started.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

PYTHON_MODULE = (sys.executable, "-P", "-m")  # -P: no folder of the workspace is taken for a package
_GRACE_SECONDS = 10  # between asking a command to stop and killing it
_SIGNAL_STATUS_BASE = 128


@contextmanager
def tethered(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Run a command, at most until the block ends. Ctrl-C does not reach it. The options are `Popen`'s."""
    guard = [*PYTHON_MODULE, "flows.orchestration.tether", *command]
    options |= {"stdin": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", "errors": "replace"}
    with subprocess.Popen(guard, start_new_session=True, **options) as process:
        assert process.stdin
        try:
            yield process
        finally:
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b".")


def exit_status_of_signal(number: int) -> int:
    """What a shell reports for a command that this signal ended."""
    return _SIGNAL_STATUS_BASE + number


def _guard(command: Sequence[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def listen() -> None:
        was_asked_to_stop = os.read(sys.stdin.fileno(), 1)
        if was_asked_to_stop:
            child.terminate()
            time.sleep(_GRACE_SECONDS)
        kill_group()

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to all; the starter decides
    threading.Thread(target=listen, daemon=True).start()
    status = child.wait()
    kill_group()  # whatever the command left running
    return status if status >= 0 else exit_status_of_signal(-status)


if __name__ == "__main__":
    sys.exit(_guard(sys.argv[1:]))
