"""The strip's simulated records, clean and noisy, and their HDF5 file."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crackecho.runtime.files import atomic_write, require_format

FORMAT_VERSION = 1
VARIED = "varied"


@dataclass(frozen=True, eq=False)
class Split:
    """Records (records, samples), and the name of each one's state."""

    records: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class StripDataset:
    """`clean` is (states, times, sensors). The other arrays hold the window of sensor A.

    `noisy` and `varied_noisy` are (noise levels, seeds, states, shots, samples), training shots
    first. `varied_clean` is (size states, cases, samples). All are strain times `scale`.
    `baselines` is (noise levels, samples). `band` is the burst's in Hz; `window` is in samples.
    The field names are the keys of the HDF5 file.
    """

    states: list[str]
    tasks: dict[str, list[str]]
    extents: dict[str, list[float]]
    reference: str
    scale: float
    band: list[float]
    noise_db: list[float]
    train_per_class: int
    dt: float
    window: list[int]
    clean: np.ndarray
    noisy: np.ndarray
    varied_clean: np.ndarray
    varied_noisy: np.ndarray
    baselines: np.ndarray

    @property
    def seeds(self) -> range:
        return range(self.noisy.shape[1])

    def get_echo(self, state: str) -> np.ndarray:
        """Return the clean window of sensor A in `state`."""
        return self.clean[self.states.index(state), slice(*self.window), 0]

    def get_baseline(self, noise_db: float) -> np.ndarray:
        """Return a separate noisy record of the intact strip, for the feature Cor.

        The clean record is unsuitable: its window holds only numerical residue of later echoes.
        """
        return self.baselines[self.noise_db.index(noise_db)].astype(float)

    def get_templates(self, task: str) -> Split:
        """Return every clean record from which the task's noisy records were made."""
        if task == VARIED:
            return _flatten_shots(self.varied_clean, self.tasks[task])
        echoes = np.array([[self.get_echo(state)] for state in self.tasks[task]])
        return _flatten_shots(echoes, self.tasks[task])

    def split_states(self, states: list[str], noise_db: float, seed: int) -> tuple[Split, Split]:
        """Return the training and test records of `states`."""
        shots = self.noisy[self.noise_db.index(noise_db), seed]
        return self._split_shots(shots[[self.states.index(state) for state in states]], states)

    def split_task(self, task: str, noise_db: float, seed: int) -> tuple[Split, Split]:
        """Return the training and test records of `task`."""
        if task != VARIED:
            return self.split_states(self.tasks[task], noise_db, seed)
        return self._split_shots(
            self.varied_noisy[self.noise_db.index(noise_db), seed], self.tasks[task]
        )

    def compute_true_snr_db(self, noise_db: float) -> float:
        """Return the ratio of the reference echo's power in the window to the noise power."""
        return float(10 * np.log10(np.mean(self.get_echo(self.reference) ** 2)) + noise_db)

    def _split_shots(self, shots: np.ndarray, states: list[str]) -> tuple[Split, Split]:
        train, test = np.split(shots, [self.train_per_class], axis=1)
        return _flatten_shots(train, states), _flatten_shots(test, states)


def _flatten_shots(shots: np.ndarray, states: list[str]) -> Split:
    return Split(shots.reshape(-1, shots.shape[2]).astype(float), np.repeat(states, shots.shape[1]))


def compute_noise_deviation(noise_db: float) -> float:
    """Return the noise's standard deviation. The paper's levels are relative to unit power."""
    return 10 ** (-noise_db / 20)


def save_dataset(dataset: StripDataset, path: Path) -> None:
    """Arrays become HDF5 datasets, and the other fields JSON attributes."""
    with atomic_write(path) as temp_path, h5py.File(temp_path, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name in (field.name for field in fields(dataset)):
            value = getattr(dataset, name)
            if isinstance(value, np.ndarray):
                file[name] = value
            else:
                file.attrs[name] = json.dumps(value)


def load_dataset(path: Path) -> StripDataset:
    with h5py.File(path) as file:
        attributes = dict(file.attrs)
        require_format(path, attributes.pop("format_version", 0), FORMAT_VERSION)
        values: dict[str, Any] = {name: json.loads(text) for name, text in attributes.items()}
        return StripDataset(**values, **{name: array[()] for name, array in file.items()})
