"""The command line: one module for each command, which parses its arguments, calls the library and prints.

Commands import the library when they run, so that each pays only for what it uses.
"""

import gc
import io
import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated

import typer

from emrlens.cli.terminal import tell
from emrlens.exceptions import EmrlensError

_COULD_NOT_RUN = 2
_LIBRARY_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a thread for each core, and we use none
    # The allocators of Arrow and polars would hold on to what is freed.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "_RJEM_MALLOC_CONF": "muzzy_decay_ms:0",
}

# Each is the function of that name in the module of that name.
_COMMANDS = (
    *("why", "runs", "timeline", "diff", "ingest", "search", "errors", "patterns", "frequency", "fields", "usage"),
    *("mapreduce", "status", "init", "daemon", "serve", "prune", "reindex", "check", "copy", "demo"),
)
_ALERTS = {"list": "show", "silence": "silence", "test": "try_out"}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"emrlens {version('emrlens')}")
        raise typer.Exit


def _emrlens(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Settings, in place of emrlens.yaml.")] = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Elasticsearch or OpenSearch, in place of the store here.")
    ] = None,
) -> None:
    """Log analytics and troubleshooting for Amazon EMR and Hadoop.

    Logs are stored under $EMRLENS_HOME, or in your data folder. To try it out, run: emrlens demo
    """
    if config:
        os.environ["EMRLENS_CONFIG"] = config
    if store:
        os.environ["EMRLENS_STORE"] = store


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        try:
            command(*arguments, **options)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as head, has all that it wants
            _discard_output()
        except (EmrlensError, OSError) as error:
            _discard_output()
            tell(f"emrlens: {error}", "red")
            raise typer.Exit(_COULD_NOT_RUN) from None

    return run


def _discard_output() -> None:
    """Or Python would try to flush it again at exit, and print a traceback."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def application(first_word: str = "") -> typer.Typer:
    """If the first word names a command, it has no other, which starts sooner."""
    app = typer.Typer(
        callback=_emrlens,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        app.command()(_without_tracebacks(getattr(import_module(f"emrlens.cli.{name}"), name)))
    if first_word not in _COMMANDS:
        app.add_typer(alerts := typer.Typer(no_args_is_help=True, help="List, silence and test alerts."), name="alerts")
        for name, function in _ALERTS.items():
            alerts.command(name)(_without_tracebacks(getattr(import_module("emrlens.cli.alerts"), function)))
    return app


def main() -> None:
    gc.set_threshold(1_000_000)  # at the default, a tenth of a search goes on collecting nothing among the imports
    os.environ.update(_LIBRARY_SETTINGS | os.environ)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        application(*sys.argv[1:2])(prog_name="emrlens")
    finally:
        gc.freeze()  # spares the last collection, of all that is about to go anyway
