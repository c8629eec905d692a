"""Refining estimates on a simulated dataset, by fitting the solver that generated it.

The beam is known exactly and the model has no error, so the result is an upper bound on accuracy.
A recording needs the fit in `diagnosis`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import TARGETS, build_specimens
from crackecho.datasets.beam.config import BeamDatasetConfig
from crackecho.datasets.beam.simulation import SOLVERS
from crackecho.datasets.storage import Dataset
from crackecho.runtime.parallel import parallel_map
from crackecho.waves.batch import simulate_many
from crackecho.waves.specimens import Slot

# A point is (location in mm, depth in percent, the record's delay in cycles).
_DIFFERENCE_STEPS = np.array([0.02, 0.02, 1e-4])
_MAX_UPDATES = np.array([25, 5, 0.05])
# Fractions of the depth range: the echo's amplitude alone may fit two depths.
_DEPTH_OFFSETS = (0, -0.25, 0.25)
_LOCATION_OFFSETS_MM = (-4, 0, 4)
_CASE_BATCH_SIZE = 128

type ResidualFunction = Callable[[np.ndarray], np.ndarray]


def refine_estimates(
    dataset: Dataset, rows: np.ndarray, estimates: np.ndarray, mesh: str
) -> np.ndarray:
    """Refined `estimates` (rows, 2) of location in mm and depth in percent. `rows` is sorted."""
    beams = dataset.cases.drop(columns=TARGETS).assign(location_mm=500, depth_percent=30)
    batches = np.array_split(np.arange(len(rows)), 1 + len(rows) // _CASE_BATCH_SIZE)
    jobs = [
        (
            dataset.config,
            beams.iloc[rows[batch]],
            dataset.signals(rows[batch]),
            estimates[batch],
            mesh,
        )
        for batch in batches
    ]
    return np.concatenate(list(parallel_map(_refine_batch, jobs)))


def _refine_batch(
    config: BeamDatasetConfig,
    cases: pd.DataFrame,
    signals: np.ndarray,
    estimates: np.ndarray,
    mesh: str,
) -> np.ndarray:
    (beams, _), full_setup, cracks = (
        build_specimens(cases),
        config.setup.build_setup(),
        config.cracks,
    )
    # The solver's output is band-limited, so fewer samples hold all of it.
    stride = max(1, int(0.35 / (full_setup.burst.support[1] * full_setup.dt)))
    setup = replace(full_setup, dt=stride * full_setup.dt, samples=full_setup.samples // stride)
    frequencies = np.fft.rfftfreq(setup.samples, setup.dt)
    band = np.flatnonzero(setup.burst.compute_taper(frequencies) == 1)
    cycles = frequencies[band] / setup.burst.frequency

    def compute_spectra(records: np.ndarray) -> np.ndarray:
        # An echo that the record cuts off would depend on the sampling, so the end is tapered.
        remaining = np.linspace(setup.duration, 0, records.shape[1], endpoint=False)
        window = np.sin(np.pi / 2 * np.minimum(2 * remaining / setup.burst.duration, 1)) ** 2
        return np.fft.rfft(records * window, norm="forward")[:, band]

    measured = compute_spectra(signals[:, : stride * setup.samples])
    distant_slots = [Slot(20, cracks.depths[0], cracks.slot_mm / 1e3)] * len(beams)
    pulse = compute_spectra(simulate_many(beams, distant_slots, setup, cracks.depths))

    def compute_echoes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The recorded and the modelled spectra, without the direct pulse."""
        slots = [Slot(x / 1e3, depth / 100, cracks.slot_mm / 1e3) for x, depth, _ in points]
        model = compute_spectra(SOLVERS[mesh](beams, slots, setup, cracks.depths))
        return measured * np.exp(2j * np.pi * points[:, 2:] * cycles) - pulse, model - pulse

    def compute_envelope_residuals(points: np.ndarray) -> np.ndarray:
        recorded, model = (abs(np.fft.ifft(echo, 2 * len(band))) for echo in compute_echoes(points))
        return recorded - model

    def compute_waveform_residuals(points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.subtract(*compute_echoes(points))).view(float)

    delays = np.linspace(-0.5, 0.5, 1001)
    correlation = (measured * pulse.conj()) @ np.exp(2j * np.pi * np.outer(cycles, delays))
    start = np.column_stack([estimates, delays[correlation.real.argmax(axis=1)]])
    bounds = np.array([cracks.location_mm, cracks.depth_percent, (-1, 1)]).T
    # The envelope finds the right cycle of the carrier, and the carrier then gives the precision.
    depth_offsets = np.outer(_DEPTH_OFFSETS, [0, np.ptp(cracks.depth_percent), 0])
    starts = [
        _run_gauss_newton(compute_envelope_residuals, start + offset, bounds, 2, 3)
        for offset in depth_offsets
    ]
    # Inside the direct pulse the envelope is ambiguous, so the estimate itself is also a start.
    starts += [start + offset for offset in np.outer(_LOCATION_OFFSETS_MM, [1, 0, 0])]
    points = [
        _run_gauss_newton(compute_waveform_residuals, point, bounds, 3, 3) for point in starts
    ]
    costs = [np.linalg.norm(compute_waveform_residuals(point), axis=1) for point in points]
    best = np.array(points)[np.argmin(costs, axis=0), np.arange(len(beams))]
    return _run_gauss_newton(compute_waveform_residuals, best, bounds, 3, 2)[:, :2]


def _run_gauss_newton(
    compute_residuals: ResidualFunction,
    points: np.ndarray,
    bounds: np.ndarray,
    free_count: int,
    iterations: int,
) -> np.ndarray:
    """Fit all cases at once, varying the first `free_count` unknowns within `bounds` (2, 3)."""
    steps = np.minimum(_DIFFERENCE_STEPS, np.ptp(bounds, axis=0) / 2)
    for _ in range(iterations):
        points = np.clip(points, bounds[0], bounds[1] - 1.01 * steps)
        residuals = compute_residuals(points)
        jacobian = np.stack(
            [compute_residuals(points + step) - residuals for step in np.diag(steps)[:free_count]],
            2,
        )
        updates = steps[:free_count] * (np.linalg.pinv(jacobian) @ residuals[:, :, None])[:, :, 0]
        points[:, :free_count] -= np.clip(
            updates, -_MAX_UPDATES[:free_count], _MAX_UPDATES[:free_count]
        )
    return np.clip(points, *bounds)
