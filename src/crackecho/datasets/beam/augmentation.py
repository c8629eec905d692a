"""Augmentation: copies of a signal with the crack at another location.

A distant crack's A0 and S0 echoes arrive separately, so each can be extracted and propagated along
another path. The crack's reflection is estimated from the signal; no scattering is solved.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.fft
from numpy.polynomial import legendre

from crackecho.datasets.beam.cases import build_specimens
from crackecho.datasets.beam.wavenumbers import compute_wavenumbers
from crackecho.datasets.storage import Dataset
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.propagation import Chain, solve_amplitudes
from crackecho.waves.specimens import Setup
from crackecho.waves.tables.storage import A0
from crackecho.waves.transducers import Transducer

_TERM_COUNT = 4  # of the polynomial in frequency that models each wave's amplitude
_MIN_CYCLES = 4  # a shorter burst's band is too wide for that polynomial
_MIN_ECHO_SEPARATION = 0.6  # in burst durations
_MAX_COPIES = 10  # per signal, so that a few cracks do not dominate the training set
_REGULARISATION = 1e-6
_BATCH_SIZE = 250


def draw_moves(
    dataset: Dataset, rows: np.ndarray, total: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Source rows in increasing order, with repeats, and a new location in mm for each.

    With the `rows` they number `total`, or fewer if too few rows are eligible. Locations are
    log-uniform, which favours near ones, where the waves overlap.
    """
    cases, setup = dataset.cases.iloc[rows], dataset.config.setup.build_setup()
    burst = setup.burst
    if total <= len(rows) or burst.cycles < _MIN_CYCLES:
        return rows[:0], np.empty(0)
    slownesses = compute_wavenumbers(cases, np.array([burst.frequency])).slownesses
    a0_slowness, s0_slowness = slownesses[..., 0]
    location = cases.location_mm.to_numpy() / 1e3
    separation = (location - setup.sensor) * (a0_slowness - s0_slowness)
    # Beyond this location, the end of the record truncates the A0 echo.
    max_location = ((setup.duration - 2 * burst.duration) / a0_slowness + setup.sensor) / 2
    # A rod's second flexural mode cuts on a little later, at omega = 3.68.
    a1_cut_on = np.array([np.pi / beam.omega_per_hertz for beam in build_specimens(cases)[0]])
    eligible = np.flatnonzero(
        (separation > _MIN_ECHO_SEPARATION * burst.duration)
        & (location < max_location)
        & (a1_cut_on > burst.main_lobe[1])
        & np.equal(cases.get("shift_mm", 0), 0)
    )

    rng = np.random.default_rng([seed, 9])
    count = min(total - len(rows), _MAX_COPIES * len(eligible))
    sources = np.sort(np.resize(rng.permutation(eligible), count))
    upper = np.minimum(location.max(), max_location[sources])
    return rows[sources], 1e3 * np.exp(rng.uniform(np.log(location.min()), np.log(upper)))


def generate_moved_blocks(
    dataset: Dataset, rows: np.ndarray, locations_mm: np.ndarray
) -> Iterator[np.ndarray]:
    """The signals of `draw_moves`, in blocks."""
    setup, start = dataset.config.setup.build_setup(), 0
    for block in dataset.blocks(rows):
        for offset in range(0, len(block), _BATCH_SIZE):
            signals = block[offset : offset + _BATCH_SIZE]
            batch, start = slice(start, start + len(signals)), start + len(signals)
            yield move_cracks(signals, dataset.cases.iloc[rows[batch]], setup, locations_mm[batch])


def move_cracks(
    signals: np.ndarray, cases: pd.DataFrame, setup: Setup, locations_mm: np.ndarray
) -> np.ndarray:
    """`signals` (cases, samples) with their cracks at `locations_mm`. Their noise is unchanged."""
    fft_size, burst = 2 * setup.samples, setup.burst
    fft_frequencies = np.fft.rfftfreq(fft_size, setup.dt)
    band = np.flatnonzero((fft_frequencies > burst.band[0]) & (fft_frequencies < burst.band[1]))
    frequencies, spectra = fft_frequencies[band], scipy.fft.rfft(signals, fft_size)
    polynomials = legendre.legvander(np.linspace(-1, 1, len(band)), _TERM_COUNT - 1)
    basis = np.linalg.qr(polynomials * burst.compute_bending_spectrum(frequencies)[:, None]).Q
    wavenumbers = compute_wavenumbers(cases, frequencies).values
    original, moved = (
        _compute_unit_arrivals(wavenumbers, values / 1e3, setup.sensor)
        for values in (cases.location_mm.to_numpy(), locations_mm)
    )

    design = (original[..., None] * basis[:, None]).reshape(len(cases), len(band), -1)
    adjoint = design.conj().mT
    gram = adjoint @ design + _REGULARISATION * np.eye(3 * _TERM_COUNT)
    terms = np.linalg.solve(gram, adjoint @ spectra[:, band, None]).reshape(-1, 3, _TERM_COUNT)
    spectra[:, band] += np.einsum("cfw,cwf->cf", moved - original, terms @ basis.T)
    return scipy.fft.irfft(spectra, fft_size)[:, : setup.samples]


def _compute_unit_arrivals(
    wavenumbers: np.ndarray, locations: np.ndarray, sensor: float
) -> np.ndarray:
    """The direct A0 wave and the A0 and S0 echoes at the sensor, (cases, frequencies, 3).

    The source launches a unit A0 wave, and every reflection coefficient is 1.
    """
    reflection = np.ones((2, 2, 1, 1))
    scatterer = Scatterer(locations[:, None], Scattering.from_symmetric(reflection, 0 * reflection))
    source = Transducer(0.0, np.eye(2)[A0, :, None, None])
    field = solve_amplitudes(Chain(wavenumbers, [scatterer]), [source])
    direct, echoes = field.compute_amplitudes(sensor)
    assert direct is not None and echoes is not None, "the sensor lies before the crack"
    return np.stack([direct[A0], *echoes], axis=-1)
