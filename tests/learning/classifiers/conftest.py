import numpy as np
import pytest

from crackecho.learning.classifiers.labelled import LabelledRecords
from crackecho.learning.classifiers.window import Window


@pytest.fixture(scope="session")
def echo():
    """A burst of 128 samples, with a period of 10 samples and a peak near 1."""
    indices = np.arange(128)
    return np.exp(-(((indices - 64) / 12) ** 2)) * np.sin(0.2 * np.pi * indices)


@pytest.fixture(scope="session")
def build_labelled():
    """Build LabelledRecords. By default, the names give the order of the rows and group ids."""

    def build_records(records, labels, groups, files=None, group_names=None):
        return LabelledRecords(
            files or [f"shot{index}.csv" for index in range(len(labels))],
            records,
            np.asarray(labels),
            np.asarray(groups),
            group_names or [f"day{group}" for group in groups],
            Window(1e-6, 0, 128),
            [],
        )

    return build_records
