"""The `crackecho` command. Command modules import their libraries late, so `--help` is quick."""

import importlib
import sys

import typer

from crackecho.runtime.errors import exit_on_bad_input
from crackecho.runtime.startup import skip_final_collection, tune_process

# Command name: "module.function" in this package.
COMMANDS = {
    "diagnose": "diagnose.diagnose",
    "inspect": "inspect.inspect",
    "simulate": "simulate.simulate",
    "generate": "generate.generate_dataset",
    "dispersion": "dispersion.list_modes",
    "strip": "strip.simulate_strip",
    "fit-classifier": "classify.fit_classifier",
    "classify": "classify.classify",
    "train": "train.train",
    "predict": "models.predict",
    "export": "models.export",
    "init": "project.init_project",
    "run": "project.run_stages",
    "upgrade": "project.upgrade_project",
    "ui": "project.open_dashboards",
}
# These train no network, and are short enough for the time to exit to matter.
_SHORT_COMMANDS = {
    "diagnose",
    "inspect",
    "simulate",
    "generate",
    "dispersion",
    "strip",
    "fit-classifier",
    "classify",
}

app = typer.Typer(
    help="Find, locate and size cracks in beams from one guided-wave recording.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def prepare_command(context: typer.Context) -> None:
    if context.invoked_subcommand in _SHORT_COMMANDS:
        skip_final_collection()


for name, qualified_name in COMMANDS.items():
    module, function = qualified_name.split(".")
    app.command(name)(getattr(importlib.import_module(f"crackecho.cli.{module}"), function))


def main() -> None:
    tune_process()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    with exit_on_bad_input():
        app()
