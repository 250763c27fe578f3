"""The `ehrtool` command. Each module of `commands` is a thin wrapper over a library function.

Even typer is imported only inside `main`, after the SIGINT handler is installed.
"""

import gc
import os
import platform
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import ehrtool
from ehrtool.cli import process
from ehrtool.cli.messages import show_flags

if TYPE_CHECKING:
    import typer

# In workflow order, which --help follows.
_COMMAND_MODULES = (
    *("demo", "corpus", "crawl", "deid", "review"),
    *("export_yedda", "import_yedda", "agreement", "augment"),
    *(
        "train_compare",
        "train",
        "pretrain",
        "evaluate",
        "predict",
        "extract",
        "link",
        "serve",
        "attention",
        "score",
        "graph",
    ),
)


@cache
def create_application() -> "typer.Typer":
    """Return the Typer application, with every command registered."""
    import typer

    app = typer.Typer(
        help="Grow a Chinese clinical NER corpus, and prove that it got better.",
        epilog="Start with `ehrtool demo`. Corpora, models and reports are kept in the current "
        "directory, or in EHRTOOL_HOME.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def show_version(is_requested: bool) -> None:
        if is_requested:
            print(f"ehrtool {ehrtool.__version__}")
            raise typer.Exit

    version_option = typer.Option("--version", callback=show_version, help="Print the version.")

    @app.callback()
    def parse_options(_: Annotated[bool, version_option] = False) -> None:
        pass

    for module in _COMMAND_MODULES:
        app.add_typer(import_module(f"ehrtool.cli.commands.{module}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with 0 on success, 1 for bad data or 2 for bad usage.

    Without `arguments`, it parses `sys.argv` and takes over the process's signal handling.
    """
    try:
        try:
            if arguments is None:
                process.install_interrupt_handler()
                # A corpus is millions of acyclic objects, which each collection would traverse.
                gc.set_threshold(20_000)
            exit_code = _run_command(arguments)
        finally:
            if arguments is None:
                process.prepare_exit()
    except KeyboardInterrupt:
        exit_code = process.EXIT_INTERRUPTED
    sys.exit(exit_code)


def _run_command(arguments: list[str] | None) -> int | str | None:
    """Return the exit code of the command that `arguments` give."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A terminal shows only its own encoding, such as GBK; files and pipes get UTF-8.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    try:
        try:
            create_application()(arguments, prog_name="ehrtool")
        except SystemExit as system_exit:
            # typer and rich exit with code 1, that of bad data, on a broken pipe.
            if isinstance(system_exit.__context__, BrokenPipeError):
                return process.EXIT_BROKEN_PIPE
            print(end="", flush=True)
            return system_exit.code
    except BrokenPipeError:
        return process.EXIT_BROKEN_PIPE
    except Exception as error:
        if process.is_windows_broken_pipe(error):
            return process.EXIT_BROKEN_PIPE
        return process.EXIT_INTERRUPTED if process.is_interrupted() else _report_error(error)
    return 0


def _report_error(error: Exception) -> int:
    """Print `error` as one line on stderr, and return its exit code."""
    from ehrtool.errors import EhrtoolError
    from ehrtool.io import DISK_FULL_ERRNOS

    if isinstance(error, EhrtoolError):
        message = show_flags(str(error))
    elif isinstance(error, OSError):
        message = f"{error.filename}: " if error.filename else ""
        message += error.strerror or str(error)
        if error.errno in DISK_FULL_ERRNOS:
            message += ". Free some disk space, and run the same command again."
        elif isinstance(error, PermissionError) and platform.system() == "Windows":
            message = f"{message.rstrip('.')}. If it is open in a program such as Excel, close it."
    elif isinstance(error, MemoryError):
        message = "out of memory. Split the input, or give the command more memory."
    elif os.environ.get("EHRTOOL_DEBUG"):
        raise error
    else:
        # The exception's own message may quote a record.
        message = f"unexpected {type(error).__name__}. Set EHRTOOL_DEBUG=1 for a traceback."
    print(f"error: {message}", file=sys.stderr, flush=True)
    return error.exit_code if isinstance(error, EhrtoolError) else 1
