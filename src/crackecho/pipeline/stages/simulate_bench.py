"""The stage that simulates the `bench` dataset: one recording each of many damaged beams."""

import numpy as np

from crackecho.datasets.beam.bench import draw_specimens, simulate_recordings
from crackecho.datasets.storage import write_recordings
from crackecho.pipeline.params import Params
from crackecho.runtime.progress import track_progress

_CASES_PER_BLOCK = 1000


def simulate_bench(params: Params) -> None:
    """It has as many cases as the other simulated datasets."""
    config, count = params.recording_config, params.count_cases("bench")
    bench = params.suited_bench.model_copy(update={"intact_share": 0})
    rng, setup = np.random.default_rng([params.seed, 10]), config.setup.build_setup()
    specimens = draw_specimens(bench, count, rng)
    starts = range(0, count, _CASES_PER_BLOCK)
    signals = (
        simulate_recordings(specimens.iloc[start : start + _CASES_PER_BLOCK], bench, setup, rng)
        for start in starts
    )
    blocks = (block - np.median(block, axis=1, keepdims=True) for block in signals)
    write_recordings(
        params.get_dataset_directory("bench"),
        config,
        specimens.reset_index(names="case"),
        track_progress(blocks, "Simulating", len(starts)),
        simulated=True,
    )
