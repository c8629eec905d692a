"""Simulating a dataset, a shard at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import build_specimens, draw_cases, get_sections
from crackecho.datasets.beam.config import BeamDatasetConfig
from crackecho.datasets.storage import Dataset, assemble_dataset, check_dataset_output, write_shard
from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.parallel import parallel_map
from crackecho.runtime.progress import track_progress
from crackecho.runtime.resumable import resumable_directory
from crackecho.waves import batch
from crackecho.waves.hobm import tabulated

SOLVERS: dict[str, Callable[..., np.ndarray]] = {
    "converged": batch.simulate_many,
    "paper": tabulated.simulate_many,
}
MAX_CASES = 5_000_000
_CASES_PER_SHARD = 1000


def generate(
    config: BeamDatasetConfig,
    count: int,
    seed: int,
    folder: Path | str,
    uncertain: bool = True,
    mesh: str = "converged",
    work_directory: Path | None = None,
    force: bool = False,
) -> Dataset:
    """Write `count` labelled signals to the directory `folder`.

    With `uncertain`, each case draws its density and modulus. Finished shards are kept in
    `work_directory` (default: `folder`), so that a rerun resumes. With `force`, read-only files and
    files that are not part of a dataset may be replaced.
    """
    require_within("the number of cases", count, 1, MAX_CASES)
    require_within("the seed", seed, 0, 2**32 - 1)
    if mesh == "paper" and config.rod_diameters_mm:
        raise InputError("the paper's mesh does not model a rod; use the converged mesh")
    directory = Path(folder)
    cases = draw_cases(config, count, seed, uncertain)
    check_dataset_output(directory, list(cases), force)
    shard_cases = [
        beam_cases.iloc[start : start + _CASES_PER_SHARD]
        for _, beam_cases in cases.groupby(
            [get_sections(cases), "material", "thickness_mm"], sort=False
        )
        for start in range(0, len(beam_cases), _CASES_PER_SHARD)
    ]
    name = "shards" if work_directory is None else directory.name
    inputs = repr(config), count, seed, uncertain, mesh
    with resumable_directory(work_directory or directory, name, *inputs) as shard_directory:
        shards = {shard_directory / f"{index}.npy": rows for index, rows in enumerate(shard_cases)}
        missing_paths = [path for path in shards if not path.exists()]
        jobs = [(config, shards[path], mesh) for path in missing_paths]
        results = track_progress(parallel_map(_simulate_shard, jobs), "Simulating", len(jobs))
        for signals, path in zip(results, missing_paths, strict=True):
            write_shard(path, signals)
        return assemble_dataset(directory, config, cases, list(shards))


def _simulate_shard(config: BeamDatasetConfig, cases: pd.DataFrame, mesh: str) -> np.ndarray:
    return SOLVERS[mesh](*build_specimens(cases), config.setup.build_setup(), config.cracks.depths)
