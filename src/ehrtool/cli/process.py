"""How the process exits after SIGINT or a broken pipe."""

import errno
import gc
import os
import platform
import signal
import sys

# The exit codes that a shell reports for a process killed by SIGINT or SIGPIPE.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def install_interrupt_handler() -> None:
    """Make the first SIGINT raise KeyboardInterrupt, and a second kill the process.

    Writes are atomic, so the second is safe at any time.
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _handle_interrupt)
        sys.unraisablehook = _handle_unraisable


def _handle_interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def _handle_unraisable(failure: "sys.UnraisableHookArgs") -> None:
    # Python would print a KeyboardInterrupt that is raised in a finalizer, and then ignore it.
    if failure.exc_type is KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)
    sys.__unraisablehook__(failure)


def is_interrupted() -> bool:
    """Return whether SIGINT has arrived. A library may have turned it into another exception."""
    is_installed = sys.unraisablehook is _handle_unraisable
    return is_installed and signal.getsignal(signal.SIGINT) == signal.SIG_DFL


def is_windows_broken_pipe(error: Exception) -> bool:
    """Return whether `error` is a write to a closed pipe, which Windows reports as EINVAL."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return is_invalid and platform.system() == "Windows" and not sys.stdout.isatty()


def prepare_exit() -> None:
    """Reset SIGINT and flush the streams, so that interpreter shutdown prints no traceback."""
    gc.freeze()  # Shutdown would otherwise traverse every object of torch and numba repeatedly.
    if signal.getsignal(signal.SIGINT) is _handle_interrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
