"""`crackecho generate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crackecho.cli import options


def generate_dataset(
    out: Annotated[Path, Option(help="The directory for the signals and cases.csv.")],
    cases: Annotated[
        int, Option(help="The number of signals, divided evenly among beams.")
    ] = 12_000,
    seed: int = 0,
    params: Annotated[
        Path | None, Option(help="A params.yaml whose beams to use. Left out: the paper's twelve.")
    ] = None,
    uncertain: Annotated[
        bool, Option("--uncertain/--nominal", help="Draw each case's density and modulus.")
    ] = True,
    force: options.Force = False,
) -> None:
    """Simulate a labelled dataset of cracked beams."""
    from crackecho.config import DEFAULT_PARAMS
    from crackecho.datasets.beam import simulation
    from crackecho.pipeline.params import load_params

    config = load_params(params or DEFAULT_PARAMS).beams
    dataset = simulation.generate(config, cases, seed, out, uncertain, force=force)
    print(f"Wrote {len(dataset.cases):,} simulated signals to {out}")
