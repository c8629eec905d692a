"""The entry point of each stage, and running one stage in the current process."""

import argparse
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from crackecho.pipeline.project import (
    load_project_params,
)
from crackecho.runtime.errors import exit_on_bad_input
from crackecho.runtime.services import export_credentials
from crackecho.runtime.threads import limit_to_one_thread

# "module:function" under `stages`. Each function takes the params, then the stage's argument.
ENTRY_POINTS = {
    "check": "check:check_project",
    "simulate": "simulate:simulate_dataset",
    "add-noise": "add_noise:add_noise",
    "simulate-bench": "simulate_bench:simulate_bench",
    "import-recordings": "import_recordings:import_recordings",
    "search": "search:run_search",
    "train": "train:train_models",
    "evaluate": "evaluate:evaluate_models",
    "summarize": "summarize:summarize_series",
    "train-field": "train_field:train_field",
    "calibrate": "calibrate:calibrate_diagnosis",
    "experiment": "experiment:run_experiment",
    "verification": "verification:verify_solver_agreement",
    "simulate-strip": "simulate_strip:simulate_strip",
    "study-strip": "study_strip:study_strip",
    "report": "report:write_report",
    "register": "register:register_outputs",
}
_STAGES_PACKAGE = f"{__package__}.stages"


def get_stage_module(command: str) -> str:
    return f"{_STAGES_PACKAGE}.{ENTRY_POINTS[command].partition(':')[0]}"


def run_stage_command(arguments: Sequence[str]) -> None:
    """Run a stage from its command line. The exit status is 0 only if its function returned."""
    parser = argparse.ArgumentParser(prog="python -m crackecho.pipeline")
    parser.add_argument("stage", choices=ENTRY_POINTS)
    parser.add_argument("item", nargs="*", help="the dataset or study")
    parser.add_argument("--profile", help="default: the one that params.yaml names")
    options = parser.parse_args(arguments)
    try:
        with exit_on_bad_input():
            _run_stage(options.stage, options.item, options.profile)
    except SystemExit as request:
        # If a library exits with status 0, DVC must not record the partial outputs.
        sys.exit(request.code or 1)


def _run_stage(command: str, arguments: list[str], profile: str | None) -> None:
    export_credentials()
    params = load_project_params(profile)
    entry_point = resolve_name(f"{_STAGES_PACKAGE}.{ENTRY_POINTS[command]}")
    with limit_to_one_thread():
        entry_point(params, *arguments)
