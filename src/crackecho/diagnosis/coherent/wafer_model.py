"""The model of a wafer rig. Its wafers are solved in plane stress, for each record's beam."""

from dataclasses import replace

import numpy as np

from crackecho.diagnosis.coherent.hypothesis import Term
from crackecho.diagnosis.coherent.model import Model
from crackecho.diagnosis.coherent.wafer_record import demodulate_wafer_record
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.waves.tables.interpolation import Axis
from crackecho.waves.tables.storage import A0, S0
from crackecho.waves.wafers.link import PZT, Wafer
from crackecho.waves.wafers.two_mode import ELECTRODES, RIGHT, TwoModeSolver

# A wafer as wide as the beam stands for a narrower, thicker one.
_TYPICAL_THICKNESS, _THICKNESSES = 0.35e-3, Axis(0.05e-3, 1.6e-3, 4, "root")
_MATERIALS = PZT, replace(PZT, youngs=1.5 * PZT.youngs)
_CROSSTALK = np.array([0.1, 0.05, 0.03])  # of the direct pulse
_FEEDTHROUGH = 100  # times that, if the source is the sensor
_STEP = 1e-3


class WaferModel(Model):
    """Its tables are (thicknesses × materials, ports, ports, frequencies)."""

    has_wafers, max_evaluation_count, max_step_count = True, 750, 14
    max_error = 1.0  # on simulated rigs, right fits left less

    def __init__(self, record: PreparedRecord) -> None:
        super().__init__(record.stated, demodulate_wafer_record(record))
        is_laser = self.stated.quantity in ("displacement", "velocity")
        self.sensor = "laser" if is_laser else "wafer"
        solver = TwoModeSolver(self.beam, self.observation.frequencies)
        self.norms = solver.compute_norms()
        wafers = [
            Wafer(self.transducers[0], self.transducer_length, thickness, material=material)
            for thickness in _THICKNESSES.nodes
            for material in _MATERIALS
        ]
        wafer = at_end = np.array([solver.solve_ports(item) for item in wafers])
        if solver.is_near_end(wafers[0]):
            at_end = np.array([solver.solve_ports(item, with_free_end=True) for item in wafers])
        # The electrodes' scale gives each wafer's weights a norm of 1 at the carrier.
        weights = wafer[:, RIGHT, ELECTRODES] * self.norms
        scales = np.vstack([self.norms, self.norms, np.ones_like(self.norms[0])])
        wafer, at_end = (
            (ports * scales[:, None] / scales).astype(np.complex64) for ports in (wafer, at_end)
        )
        for ports in (wafer, at_end):
            ports[:, :, ELECTRODES] /= np.linalg.norm(weights[..., self.carrier], axis=1)[
                :, None, None
            ]
            ports[:, ELECTRODES] = ports[:, :, ELECTRODES]
        self._tables = {"wafer": wafer, "source": wafer, "source at end": at_end}
        displacements = self.section.compute_displacements("transverse")[:, 0] / self.norms
        for name, values in (("gauge", weights[0]), ("laser", displacements)):
            self._tables[name] = np.array(
                [self.build_point_transducer(values, values)] * len(wafers)
            )

    def list_terms(self) -> list[Term]:
        free = self.section.compute_free_reflection()[:, :, 0]
        crosstalk = _CROSSTALK * (1 if len(self.transducers) > 1 else _FEEDTHROUGH)
        return [
            Term("crosstalk", (), self.powers[:3], crosstalk.tolist()),
            Term("source", (S0,), self.powers[:2], (0.15, 0.1), 1),
            Term("sensor", (S0,), self.powers[:2], (0.15, 0.1), 1),
            *(self.build_end_term("near", mode, free[mode, mode]) for mode in (A0, S0)),
            *(self.build_end_term("far", mode, free[mode, mode]) for mode in (A0, S0)),
        ]

    def interpolate_transducers(
        self, name: str, log_thickness: np.ndarray, stiffness: np.ndarray
    ) -> np.ndarray:
        at, beyond = (
            _THICKNESSES.compute_weights(_TYPICAL_THICKNESS * np.exp(log_thickness + step))[
                ..., None
            ]
            for step in (0, _STEP)
        )
        mixture, nodes = np.column_stack([1 - stiffness, stiffness])[:, None], self._tables[name]
        weights = np.stack([at * mixture, (beyond - at) / _STEP * mixture, at * [-1, 1]], axis=1)
        flat = nodes.reshape(len(nodes), -1).view(np.float32)
        values = weights.reshape(-1, len(nodes)).astype(np.float32) @ flat
        return values.view(np.complex64).reshape(-1, 3, *nodes.shape[1:])
