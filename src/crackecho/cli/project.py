"""`crackecho init`, `run`, `upgrade` and `ui`: a project and its pipeline."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def init_project(directory: Annotated[Path, Argument(help="Created if it is missing.")]) -> None:
    """Create a project: git, DVC, dvc.yaml and params.yaml."""
    from crackecho.pipeline.creation import create_project

    create_project(directory)
    print(f"Created a project in {directory}. Edit params.yaml there, or run `crackecho run`.")


def run_stages(
    stages: Annotated[
        list[str] | None,
        Argument(help="Only these stages, such as train@noisy, and their dependencies."),
    ] = None,
    profile: Annotated[str | None, Option(help="Default: the one that params.yaml names.")] = None,
) -> None:
    """Run the pipeline's stale stages, then show the results beside the paper's."""
    from crackecho.pipeline.runner.processes import StageError
    from crackecho.pipeline.runner.run import run_pipeline
    from crackecho.pipeline.runner.summary import format_study_summary

    try:
        params = run_pipeline(profile, stages or ())
    except StageError as error:
        print(error, file=sys.stderr)
        raise Exit(error.exit_status) from None
    if not stages:
        is_simulated = all(study.dataset != "experimental" for study in params.studies.values())
        print(f"\n{format_study_summary(params.reports / 'beam_studies.csv', is_simulated)}")
        print(f"\nReport: {params.reports / 'index.html'}\nModels: {params.models}")
        print("Runs and searches: crackecho ui")


def upgrade_project() -> None:
    """Update a project that an earlier release created, keeping its values and results."""
    from crackecho.pipeline import upgrade

    print("\n".join(upgrade.upgrade_project()))


def open_dashboards(
    mlflow_port: Annotated[
        int, Option(min=0, max=65535, help="If it is busy, a free port is used.")
    ] = 5000,
    optuna_port: Annotated[
        int, Option(min=0, max=65535, help="If it is busy, a free port is used.")
    ] = 8080,
) -> None:
    """Serve MLflow and optuna-dashboard on 127.0.0.1, until Ctrl-C."""
    from crackecho.pipeline.project import require_project

    require_project()
    from crackecho.pipeline.tracking.dashboards import run_dashboards

    run_dashboards(mlflow_port, optuna_port)
