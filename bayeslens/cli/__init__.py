"""The command line. Each module of commands has ``add_commands(subparsers)``, and imports little."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bayeslens import __version__
from bayeslens.cli import convert, pictures, query
from bayeslens.errors import BayeslensError

_COMMANDS = (query, pictures, convert)


def main(words: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0, 1 for bad input, or 2 for bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parse(sys.argv[1:] if words is None else list(words))
    try:
        if words is None:
            _start_quickly()
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except BayeslensError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("The machine ran out of memory. Ask for less at once.")
    except KeyboardInterrupt:
        return 130
    return 0


def _start_quickly() -> None:
    """In a process of our own, most objects are modules' and never die, so looking for garbage is waste."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import_module("numpy")  # at the end of a long chain of imports, it takes half as long again


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bayeslens", description="Exact Bayesian inference on string diagrams, box by box."
    )
    parser.add_argument("--version", action="version", version=f"bayeslens {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        module.add_commands(subparsers)
    if words and words[0] in subparsers.choices:  # so that evidence may come before or after options
        return subparsers.choices[words[0]].parse_intermixed_args(words[1:])
    return parser.parse_args(words or ["--help"])


def _fail(message: str) -> int:
    print(f"bayeslens: {message}", file=sys.stderr)
    return 1
