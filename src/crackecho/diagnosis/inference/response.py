"""The forward model of a batch of hypotheses, with its Jacobian by the adjoint method.

Wavenumbers are relative to the carrier's, whose phase is a parameter of each reflector. The
amplitudes are gauged so that the direct A0 pulse reaches the sensor at t = 0, with phase 0.
Arrays follow `waves.propagation`: modes first, then (hypotheses, frequencies).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind
from crackecho.diagnosis.inference.linearization import LinearizedTables
from crackecho.diagnosis.inference.parameters import (
    DEFECT_SIZE,
    INDEX,
    RIG_SIZE,
)
from crackecho.diagnosis.inference.rig import END_ENTRIES, RigBases
from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.propagation import Chain, read_sensor, solve_amplitudes
from crackecho.waves.tables.storage import A0, S0
from crackecho.waves.transducers import Transducer


@dataclass(frozen=True, eq=False)
class Response:
    """Each array has the hypotheses on its first axis, and any frequencies on its last.

    `jacobian` has a row for each real parameter, and one for each complex parameter's real part.
    `incident` and `adjoint` (spans, modes) are the waves that arrive at each defect and at the far
    end. `reflections` (defects, leaving, arriving) are without the phase parameters.
    """

    spectrum: np.ndarray
    jacobian: np.ndarray
    pulse: np.ndarray
    wavenumbers: np.ndarray
    group_velocity: np.ndarray
    incident: np.ndarray
    adjoint: np.ndarray
    reflections: np.ndarray

    def select_rows(self, rows: int | np.ndarray) -> Response:
        return Response(*(array[rows].copy() for array in vars(self).values()))


def compute_response(
    tables: LinearizedTables,
    values: np.ndarray,
    poisson: np.ndarray,
    kinds: Sequence[Sequence[DamageKind]],
) -> Response:
    """`values` is (hypotheses, entries). All hypotheses have the same number of defects."""
    bases, count, defect_count = tables.bases, len(values), len(kinds[0])
    rig = values[:, :RIG_SIZE].astype(np.float32)
    defects = values[:, RIG_SIZE:].reshape(count, defect_count, DEFECT_SIZE).T
    speed, thickness, width, sensor, length, loss = np.exp(values[:, : INDEX["log_loss"] + 1].T)
    beams = np.array([np.log(thickness / speed), np.log(width / thickness), poisson]).T
    locations = np.exp(defects[INDEX["log_location"]])

    section = tables.interpolate_section(beams)
    lossless, slope, width_slope = section[:3] * (1 / thickness[:, None]).astype(np.float32)
    group_velocity = bases.angular_frequency / slope[A0, :, bases.centre].real
    decay = -0.5j * loss[:, None].astype(np.float32) * slope
    wavenumbers = bases.remove_carrier(lossless) + decay
    wavenumbers[S0] *= 1 + rig[:, INDEX["axial_slowness"], None]

    flight = (sensor / group_velocity / bases.burst_duration).astype(np.float32)[:, None]
    advance = compute_phasor(-flight * bases.offsets)
    launched = np.array([advance, advance * bases.expand_coefficients(rig, "launched_s0")])
    ends = {"near": np.zeros((2, *launched.shape), np.complex64)}
    ends["far"] = np.zeros_like(ends["near"])
    for name, (end, leaving, arriving) in END_ENTRIES.items():
        ends[end][leaving, arriving] += bases.expand_coefficients(rig, name)
    near_delay = compute_phasor(rig[:, INDEX["near_delay"], None] * bases.offsets)
    ends["near"] *= near_delay
    samples, extent_slopes = _interpolate_defects(tables, beams, thickness, defects, kinds)
    matrices = samples[0]
    gauges = _compute_gauges(bases, defects, matrices)
    scatterers = [
        Scatterer(location[:, None], _apply_gauge(*matrices[:, :, :, index], *gauges[:, :, index]))
        for index, location in enumerate(locations)
    ]
    chain = Chain(
        wavenumbers, scatterers, Boundary(0.0, ends["near"]), Boundary(length[:, None], ends["far"])
    )
    probe = Transducer(sensor[:, None], section[3], section[3])
    field = solve_amplitudes(chain, [Transducer(1e-9, launched)])
    adjoint = solve_amplitudes(chain.build_adjoint(), [probe])
    transfer = read_sensor(field, probe)

    # Sensitivities to a phase factor on each mode in a stretch: from the source to the sensor,
    # from there to the first reflector, and so on.
    incident, backward, adjoint_incident, adjoint_backward = map(
        np.array,
        (field.arriving_stop, field.arriving_start, adjoint.arriving_stop, adjoint.arriving_start),
    )
    near = backward[0] * adjoint.leaving_start[0]
    near += (field.leaving_start[0] + launched) * adjoint_backward[0]
    onward = incident * np.array(adjoint.leaving_stop) + adjoint_incident * field.leaving_stop
    stretches = np.concatenate([near[None], onward])
    positions = np.concatenate([[0 * sensor, sensor], locations, [length]]).astype(np.float32)
    by_wavenumber = -1j * (np.diff(positions, axis=0)[:, None, :, None] * stretches).sum(0)
    by_length = -1j * (wavenumbers * stretches).sum(1)
    by_length[:-1] -= by_length[1:]
    by_position = by_length * positions[1:, :, None]
    by_flight = 1j * bases.offsets * flight * transfer

    def differentiate_dispersion(change: np.ndarray) -> np.ndarray:
        """The transfer function's change for this `change` of the wavenumbers."""
        around = change[A0, :, bases.centre - 1 : bases.centre + 2]
        slowness = bases.differentiate_at_carrier(around).real / slope[A0, :, bases.centre].real
        return (by_wavenumber * bases.remove_carrier(change)).sum(0) + by_flight * slowness[:, None]

    columns = np.zeros((bases.count_columns(defect_count), *transfer.shape), np.complex64)
    columns[INDEX["log_speed"]] = differentiate_dispersion(-slope)
    columns[INDEX["log_thickness"]] = differentiate_dispersion(slope - lossless - width_slope)
    columns[INDEX["log_width"]] = differentiate_dispersion(width_slope)
    columns[INDEX["log_sensor"]] = by_position[0] + by_flight
    columns[INDEX["log_length"]] = by_position[-1]
    columns[INDEX["log_loss"]] = (by_wavenumber * decay).sum(0)
    columns[INDEX["axial_slowness"]] = by_wavenumber[S0] * wavenumbers[S0]
    reflected = (adjoint_backward[0] * field.leaving_start[0]).sum(0)
    columns[INDEX["near_delay"]] = -1j * bases.offsets * reflected
    bases.fill_columns(columns, "launched_s0", advance * adjoint_backward[0, S0])
    arrivals = {"near": (adjoint_backward[0] * near_delay, backward[0])}
    arrivals["far"] = adjoint_incident[-1], incident[-1]
    for name, (end, leaving, arriving) in END_ENTRIES.items():
        bases.fill_columns(columns, name, arrivals[end][0][leaving] * arrivals[end][1][arriving])

    if defect_count:
        left, right = gauges
        from_left, to_left = (
            left * waves[:-1].swapaxes(0, 1) for waves in (incident, adjoint_incident)
        )
        from_right, to_right = (
            right * waves[1:].swapaxes(0, 1) for waves in (backward, adjoint_backward)
        )
        by_matrix = np.array(
            [
                to_left[:, None] * from_left + to_right[:, None] * from_right,
                to_right[:, None] * from_left + to_left[:, None] * from_right,
            ]
        )
        before, after = stretches[1:-1].swapaxes(0, 1), stretches[2:].swapaxes(0, 1)

        transmitted = samples[:, 1, [A0, S0], [A0, S0], :, :, bases.centre]  # modes first
        turns = (transmitted[:, 1:] / transmitted[:, :1]).imag[..., None]
        changes = (by_matrix * samples[1:]).sum((1, 2, 3)) - 1j * (turns * after[:, None]).sum(0)
        by_size, by_extent, by_frequency = changes
        columns[INDEX["log_speed"]] -= by_frequency.sum(0)
        columns[INDEX["log_thickness"]] += (by_frequency + by_extent * extent_slopes[1]).sum(0)
        block = columns[-DEFECT_SIZE * defect_count :].reshape(defect_count, -1, *transfer.shape)
        block[:, INDEX["log_location"]] = by_position[1:-1]
        block[:, INDEX["size"]] = by_size
        block[:, INDEX["extent"]] = by_extent * extent_slopes[0]
        block[:, INDEX["a0_phase"]], block[:, INDEX["s0_phase"]] = 1j * (before - after)
        block[:, INDEX["echo_gain"]] = by_matrix[0, A0, A0] * matrices[0, A0, A0]

    spectrum, pulse = bases.apply_pulse(rig, transfer, columns)
    return Response(
        spectrum,
        columns.swapaxes(0, 1),
        pulse,
        wavenumbers.swapaxes(0, 1),
        group_velocity,
        incident.transpose(2, 0, 1, 3),
        adjoint_incident.transpose(2, 0, 1, 3),
        matrices[0].transpose(3, 2, 0, 1, 4),
    )


def _interpolate_defects(
    tables: LinearizedTables,
    beams: np.ndarray,
    thickness: np.ndarray,
    defects: np.ndarray,
    kinds: Sequence[Sequence[DamageKind]],
) -> tuple[np.ndarray, np.ndarray]:
    """`LinearizedTables.interpolate_defects` with the axes (defects, hypotheses), and the slopes
    of log extent by its logit and by log thickness."""
    shape = defects.shape[1:]
    if not shape[0]:
        return np.empty((4, 2, 2, 2, *shape, len(tables.bases.frequencies))), np.empty(0)
    flat_kinds = [kind for same_defect in zip(*kinds, strict=True) for kind in same_defect]
    logits, thicknesses = defects[INDEX["extent"]].ravel(), np.tile(thickness, shape[0])
    decoded = np.transpose(
        list(map(DamageKind.decode_extent, flat_kinds, logits, thicknesses, strict=True))
    )
    samples = tables.interpolate_defects(
        np.tile(beams, (shape[0], 1)), flat_kinds, defects[INDEX["size"]].ravel(), decoded[0]
    ).reshape(4, 2, 2, 2, *shape, -1)
    samples[:, 0, A0, A0] *= np.exp(defects[INDEX["echo_gain"], ..., None]).astype(np.float32)
    return samples, decoded[1:].reshape(2, *shape, 1).astype(np.float32)


def _compute_gauges(bases: RigBases, defects: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Phase factors (left and right, modes, defects, hypotheses, 1) for the waves at a defect.

    The right one cancels the transmission's carrier phase, so that no defect turns later echoes.
    """
    phases = defects[[INDEX["a0_phase"], INDEX["s0_phase"]]]
    transmitted = np.angle(matrices[1, [A0, S0], [A0, S0], ..., bases.centre])
    return np.exp(1j * np.array([phases, -phases - transmitted]))[..., None].astype(np.complex64)


def _apply_gauge(
    reflection: np.ndarray, transmission: np.ndarray, left: np.ndarray, right: np.ndarray
) -> Scattering:
    return Scattering(
        reflection * (left[:, None] * left),
        reflection * (right[:, None] * right),
        transmission * (right[:, None] * left),
        transmission * (left[:, None] * right),
    )
