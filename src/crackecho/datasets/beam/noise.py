"""The noisy set: each signal with white noise, followed by a copy shifted in time."""

from pathlib import Path

import numpy as np

from crackecho.datasets.beam.config import NoiseConfig
from crackecho.datasets.beam.wavenumbers import compute_wavenumbers
from crackecho.datasets.storage import Dataset, assemble_dataset, write_shard
from crackecho.runtime.resumable import resumable_directory
from crackecho.waves.instrument import add_noise


def write_noisy(clean: Dataset, config: NoiseConfig, seed: int, directory: Path) -> Dataset:
    """A sensor position error is a zero-padded time shift: the error over A0's group velocity."""
    rng = np.random.default_rng([seed, 2])
    count, setup = len(clean.cases), clean.config.setup.build_setup()
    snr_db = rng.uniform(*config.snr_db, count)
    snr_db[rng.random(count) < config.noise_free_share] = np.inf
    shift_mm = rng.uniform(-config.shift_mm, config.shift_mm, count)
    slownesses = compute_wavenumbers(clean.cases, np.array([setup.burst.frequency])).slownesses
    shift_samples = np.rint(shift_mm / 1e3 * slownesses[0, :, 0] / setup.dt).astype(int)

    cases = clean.cases.assign(snr_db=snr_db).iloc[np.repeat(np.arange(count), 2)]
    cases = cases.assign(shift_mm=np.column_stack([0 * shift_mm, shift_mm]).ravel())

    with resumable_directory(
        directory.parent, directory.name, clean.digest, repr(config), seed
    ) as shard_directory:
        shard_paths, start = [], 0
        for index, block in enumerate(clean.blocks()):
            rows, start = slice(start, start + len(block)), start + len(block)
            shard_paths.append(shard_directory / f"{index}.npy")
            if not shard_paths[-1].exists():
                noisy = add_noise(block, snr_db[rows], np.random.default_rng([seed, 2, index + 1]))
                shifted = [
                    _shift_signal(*pair) for pair in zip(noisy, shift_samples[rows], strict=True)
                ]
                write_shard(shard_paths[-1], np.hstack([noisy, shifted]).reshape(-1, setup.samples))
        return assemble_dataset(directory, clean.config, cases, shard_paths)


def _shift_signal(signal: np.ndarray, shift_samples: int) -> np.ndarray:
    return np.pad(signal, abs(shift_samples))[abs(shift_samples) - shift_samples :][: len(signal)]
