"""The model of a flat bar with a transducer at its end: A0, S0, and bending across the width.

That third mode cuts on within or below the band, so no table holds it. It is solved for each
record's bar, as are notches of a few depths, whose difference from the tables is interpolated.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crackecho.diagnosis.coherent.hypothesis import Kind, Term
from crackecho.diagnosis.coherent.model import (
    Model,
    build_beam,
    estimate_cut_on,
    list_missing_options,
)
from crackecho.diagnosis.inference.damage_kinds import list_damage_kinds
from crackecho.diagnosis.preprocessing.observation import demodulate_record
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.tables.interpolation import Axis
from crackecho.waves.tables.storage import A0, S0

ACROSS = 2  # the third mode's index
DEPTHS = Axis(0, 0.6, 4, stencil=4)
_ASPECTS = (3.5, 8)  # the width over the thickness
_NEXT_CUT_ON = 4.5  # of the following mode across the width, over the third mode's
_RINGING_OFFSETS = np.linspace(-0.4, 0.4, 5)  # inverse burst durations from the cut-on
_SENSOR_CLEARANCE = 0.03  # metres
_STEP = 1e-3


def is_flat_bar(stated: Stated) -> bool:
    """Whether the whole beam is stated, is flat, and bends across its width near the carrier."""
    if list_missing_options(stated):
        return False
    beam = build_beam(stated)
    is_flat = _ASPECTS[0] <= (beam.width or 0) / beam.thickness <= _ASPECTS[1]
    return is_flat and estimate_cut_on(beam) < stated.burst.frequency + 1 / stated.burst.duration


def compute_two_mode_limit(stated: Stated) -> float:
    """The highest carrier in Hz whose main lobe stays below the third mode's cut-on."""
    return estimate_cut_on(build_beam(stated)) * stated.burst.frequency / stated.burst.main_lobe[1]


class FlatBarModel(Model):
    has_wafers, sensor = False, "laser"
    max_evaluation_count, max_step_count = 1400, 24
    max_error = 0.12  # on simulated bars, wrong optima left more

    def __init__(self, record: PreparedRecord) -> None:
        from crackecho.waves.damage import notch_mesh  # scipy.sparse is slow to import
        from crackecho.waves.tables.building import solve_scaled_modes

        highest = _NEXT_CUT_ON * compute_two_mode_limit(record.stated)
        if record.stated.burst.frequency > highest:
            raise InconclusiveError(
                "in a bar this wide the burst excites a second mode across the width, which "
                f"diagnosis does not model; use a burst below {highest / 1e3:.0f} kHz"
            )
        super().__init__(record.stated, demodulate_record(record))
        # The terms of the source and the near end could mimic a nearer one.
        self.min_location = self.transducers[-1] + _SENSOR_CLEARANCE
        _, width, poisson = self.coordinates
        guide, thickness = Waveguide(poisson, 3, WidthBasis(width, 4)), self.beam.thickness
        modes, columns = solve_scaled_modes(
            guide, self.beam.omega_per_hertz * self.observation.frequencies
        )
        scale = np.ones_like(modes.wavenumbers)
        scale[:, columns[ACROSS]] = modes.shapes[:, :, columns[ACROSS]] @ guide.top
        modes = replace(
            modes, shapes=modes.shapes / scale[:, None], forces=modes.forces / scale[:, None]
        )
        norms, wavenumbers = modes.compute_norms().T[columns], modes.wavenumbers.T[columns]
        self.norms, across = norms[:ACROSS], wavenumbers[ACROSS] / thickness
        slope = self.tables.bases.differentiate_spectra(across**2) / (2 * across)
        self.wavenumbers = np.vstack([self.wavenumbers, across], dtype=np.complex64)
        self.slopes = np.vstack([self.slopes, slope], dtype=np.complex64)

        def select_modes(matrices: np.ndarray, reach: float = 0.0) -> np.ndarray:
            """From (frequencies, leaving, arriving), with amplitudes moved inwards by `reach`."""
            to_centre = np.exp(1j * wavenumbers * reach)
            selected = matrices.transpose(1, 2, 0)[np.ix_(columns, columns)]
            selected = selected * (norms * to_centre)[:, None] * (to_centre / norms)
            return (selected + selected.swapaxes(0, 1)) / 2

        self._free_end = select_modes(modes.compute_reflection())
        self._weights = (guide.top @ modes.shapes).T[columns] / norms
        notch = list_damage_kinds(self.stated.slot_mm)[0]
        low, high = notch.size_range
        depths, slot = DEPTHS.nodes[1:], np.exp(notch.decode_extent(0, thickness)[0])
        tables = self.look_up_shapes(notch, np.log((depths - low) / (high - depths)), 0 * depths)
        self._changes = np.zeros((DEPTHS.count, 2, 3, 3, len(across)), np.complex64)
        self._changes[1:] = -self._embed_modes(self.scale_matrices(tables[:, None]))[:, 0]
        for change, depth in zip(self._changes[1:], depths, strict=True):
            mesh = notch_mesh.build_graded_mesh(depth, slot, levels=1)
            change += [
                select_modes(item, mesh.reach)
                for item in notch_mesh.solve_scattering(guide, modes, mesh)
            ]

    def list_terms(self) -> list[Term]:
        """The transducer loads the near end, so that reflects in any smooth way, free or not."""
        powers, free = self.powers[:3], self._free_end
        squared = self.wavenumbers[ACROSS] ** 2
        cut_on = self.offsets[abs(squared).argmin()].real
        # A transducer traps resonances near the cut-on, which ring on after the direct pulse.
        step = 2 * np.pi * (_RINGING_OFFSETS[1] - _RINGING_OFFSETS[0])
        poles = cut_on + 2 * np.pi * _RINGING_OFFSETS + 0.5j * step
        ringing = 0.5 * step / (self.offsets - poles[:, None])
        launch = np.vstack([powers, self.wavenumbers[ACROSS] / self.wavenumbers[A0]])
        return [
            Term(
                "crosstalk",
                (),
                np.vstack([powers, ringing]),
                (0.05, 0.03, 0.02, *[0.3] * len(poles)),
            ),
            Term("source", (S0,), powers, (0.5, 0.25, 0.1)),
            Term("source", (ACROSS,), launch, (0.5, 0.3, 0.15, 0.5), 0.3),
            Term("near", (A0, A0), powers, (0.6, 0.5, 0.3), damped=(0.15, 0.15, 0.1)),
            Term("near", (S0, S0), powers[:2], (0.6, 0.3), damped=(0.5, 0.3)),
            Term("near", (ACROSS, ACROSS), powers[:2], (0.6, 0.5), damped=(0.3, 0.3)),
            Term("near", (A0, S0), powers[:2], (0.3, 0.2), damped=(0.1, 0.1)),
            Term("near", (A0, ACROSS), powers[:2], (0.3, 0.3), damped=(0.1, 0.1)),
            *(self.build_end_term("far", mode, free[mode, mode]) for mode in (A0, S0)),
            Term(
                "far",
                (ACROSS, ACROSS),
                powers[:2] * free[ACROSS, ACROSS],
                (0.15, 0.1),
                1,
                (0.15, 0.15),
            ),
            Term("far", (A0, ACROSS), powers[:2] * free[A0, ACROSS], (0.15, 0.1), 1, (0.15, 0.15)),
        ]

    def interpolate_transducers(
        self, name: str, log_thickness: np.ndarray, stiffness: np.ndarray
    ) -> np.ndarray:
        if name == "laser":
            ports = self.build_point_transducer(self._weights, self._weights)
        else:  # The source's term for S0 is relative to A0.
            ports = self.build_point_transducer(0 * self._weights, self._weights[[A0, A0, ACROSS]])
        return np.broadcast_to([ports, 0 * ports, 0 * ports], (len(stiffness), 3, *ports.shape))

    def extend_modes(
        self, matrices: np.ndarray, kinds: Sequence[Kind], sizes: np.ndarray
    ) -> np.ndarray:
        """The third mode passes through all damage but a notch unchanged."""
        depths = np.array(
            [
                kind.damage.decode_size(size + np.array([0, _STEP]))
                if kind.damage and kind.name == "notch"
                else [0, 0]
                for kind, size in zip(kinds, sizes, strict=True)
            ]
        )
        at, beyond = map(DEPTHS.compute_weights, depths.T)
        weights = np.stack([at, (beyond - at) / _STEP, 0 * at], axis=1)[:, : matrices.shape[1]]
        return self._embed_modes(matrices) + np.tensordot(
            weights.astype(np.float32), self._changes, 1
        )

    def _embed_modes(self, matrices: np.ndarray) -> np.ndarray:
        embedded = np.pad(matrices, [(0, 0)] * 3 + [(0, 1), (0, 1), (0, 0)])
        embedded[:, 0, 1, ACROSS, ACROSS] = 1
        return embedded
