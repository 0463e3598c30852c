"""The `codegen` command. Each module of this folder that defines `command` is a subcommand."""

import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from codegen.errors import CodegenError, InputError, alternatives

_HELPERS = ("arguments", "main")
_INTEGRATION = Path(__file__).parent.parent / "tools" / "build_systems"


class _Commands(TyperGroup):
    """Imports a command only when it is asked for, so that `build` starts at once."""

    def list_commands(self, ctx: Any) -> list[str]:
        names = (module.name for module in iter_modules([str(Path(__file__).parent)]))
        return [name for name in names if name not in _HELPERS and not name.startswith("_")]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            raise InputError(
                f"unknown command '{cmd_name}'",
                hint=alternatives(cmd_name, self.list_commands(ctx)),
            )
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name)(import_module(f"{__package__}.{cmd_name}").command)
        return typer.main.get_command(single)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _top(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    makefile: Annotated[
        bool, typer.Option("--makefile", help="Print the path of the rules for Make to include.")
    ] = False,
    cmake: Annotated[
        bool, typer.Option("--cmake", help="Print the path of the module for CMake to include.")
    ] = False,
    zephyr: Annotated[
        bool, typer.Option("--zephyr", help="Print the folder of the Zephyr module.")
    ] = False,
) -> None:
    """Compile cryptographic kernels to fast, constant-time assembly for microcontrollers."""
    if version:
        from importlib.metadata import version as installed

        print(f"codegen {installed('mcu-codegen')}")
    elif makefile:
        print(str(_INTEGRATION / "codegen.mk").replace(" ", "\\ ").replace(":", "\\:"))
    elif cmake:
        print(_INTEGRATION / "codegen.cmake")
    elif zephyr:
        print(_INTEGRATION)
    else:
        return
    raise typer.Exit


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    try:
        app(list(arguments), prog_name="codegen")
    except CodegenError as error:
        sys.stdout.flush()
        print(error, file=sys.stderr)
        return error.status
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> int:
    # Unwinding, unlike the default action, removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # What is still buffered would fail once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        print(f"error: {error.filename or 'output'}: {error.strerror}", file=sys.stderr)
        return InputError.status
    except Exception:
        # Python's own status for this is 1, which would pass for a check that failed.
        traceback.print_exc()
        print("error: this is a bug in codegen", file=sys.stderr)
        return 70
    return status
