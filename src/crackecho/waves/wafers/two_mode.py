"""A wafer between A0 and S0 alone, in the scaling of a `TabulatedSection`.

It is solved with all modes at a few frequencies, and interpolated. The result is one matrix
(leaving, arriving, frequencies) over five ports: A0 and S0 on the left, the same on the right, and
the electrodes. Amplitudes are taken at the wafer's centre.
"""

from dataclasses import replace

import numpy as np

from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.propagation import Chain, solve_amplitudes
from crackecho.waves.sections.assembly import PLANE_STRESS, WidthBasis
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.specimens import Beam
from crackecho.waves.tables.interpolation import Axis
from crackecho.waves.tables.storage import A0
from crackecho.waves.wafers.link import BondedWafer, Wafer

LEFT, RIGHT, ELECTRODES, PORT_COUNT = slice(0, 2), slice(2, 4), 4, 5
BESIDE = 1e-6  # metres from a point scatterer to the waves that it launches
_NODES = Axis(0, 1, 13)
_NEAR_FIELD_DECAYS = 4  # inverse A0 wavenumbers, over which bending's near field decays


class TwoModeSolver:
    """For one beam at evenly spaced `frequencies` in Hz, below the cut-on of any third mode."""

    def __init__(
        self, beam: Beam, frequencies: np.ndarray, across: WidthBasis = PLANE_STRESS
    ) -> None:
        from crackecho.waves.tables.building import solve_scaled_modes  # imports scipy.sparse

        self.beam, self.guide = beam, Waveguide(beam.material.poisson, 3, across)
        low, high = beam.omega_per_hertz * frequencies[[0, -1]]
        self.modes, columns = solve_scaled_modes(self.guide, low + (high - low) * _NODES.nodes)
        self._columns = columns[:2]
        self._interpolation = _NODES.compute_weights(np.linspace(0, 1, len(frequencies))).T
        self._wavenumbers = convert_to_batch(self.modes.wavenumbers / beam.thickness)

    def compute_norms(self) -> np.ndarray:
        """`Modes.compute_norms` of A0 and S0, as (modes, frequencies)."""
        return self.modes.compute_norms().T[self._columns] @ self._interpolation

    def is_near_end(self, wafer: Wafer) -> bool:
        """Whether its near field reaches x = 0, in the middle of the band."""
        wavenumber = self._wavenumbers[self._columns[A0], 0, _NODES.count // 2].real
        return bool((wafer.location - wafer.length / 2) * wavenumber < _NEAR_FIELD_DECAYS)

    def solve_ports(self, wafer: Wafer, with_free_end: bool = False) -> np.ndarray:
        """The wafer's own strain under its drive is omitted.

        `with_free_end` includes a free end at x = 0 and the near field between the two, so that
        the left ports are unused.
        """
        link = wafer.match_modes(self.beam, self.guide, self.modes)
        scattering, launched = link.scatterer.scattering, link.launched
        reflection, weights = scattering.left_reflection, link.weights
        if with_free_end:  # Mirrored, as a chain sums the reflections to the right.
            end = Boundary(2 * wafer.location, convert_to_batch(self.modes.compute_reflection()))
            chain = Chain(self._wavenumbers, [link.scatterer], right=end)
            total = solve_amplitudes(chain, link.sources).leaving_stop[0]
            assert total is not None and chain.spans[0].stop_reflection is not None
            reflection, weights = chain.spans[0].stop_reflection, weights * (1 + total / launched)
            launched = launched + total
        columns = self._columns
        to_centre = np.exp(0.5j * wafer.length * self._wavenumbers[columns, 0])
        pairs, block = to_centre[:, None] * to_centre, (*np.ix_(columns, columns), 0)
        ports = np.zeros((PORT_COUNT, PORT_COUNT, _NODES.count), complex)
        for side in (RIGHT,) if with_free_end else (LEFT, RIGHT):
            ports[side, side] = reflection[block] * pairs
            ports[side, ELECTRODES] = launched[columns, 0] * to_centre
            ports[ELECTRODES, side] = weights[columns, 0] * to_centre
        if not with_free_end:
            transmission = scattering.rightward_transmission[block] * pairs
            ports[LEFT, RIGHT] = ports[RIGHT, LEFT] = transmission
        return (ports @ self._interpolation).astype(np.complex64)


def extract_scattering(ports: np.ndarray) -> Scattering:
    """The wave ports of a matrix (leaving, arriving, ...), for any number of modes."""
    left, right = slice(len(ports) // 2), slice(len(ports) // 2, -1)
    return Scattering(
        ports[left, left], ports[right, right], ports[right, left], ports[left, right]
    )


def build_link(ports: np.ndarray, location: float) -> BondedWafer:
    """From `solve_ports`, for a chain on a `TabulatedSection` with A0 and S0."""
    batch = ports[:, :, None]
    scatterer = Scatterer(location, replace(extract_scattering(batch), reach=BESIDE))
    launched, weights = batch[RIGHT, ELECTRODES], batch[ELECTRODES, RIGHT]
    return BondedWafer(scatterer, launched, weights, batch[ELECTRODES, ELECTRODES])
