"""The stepper's inner loop, compiled.

Fields are (U, node in element, element), so every inner loop runs along the beam over contiguous
numbers. A node that two elements share is stored in both, and both copies get the same update.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from crackecho.waves.hobm.elements import NODES


def _compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    decorator = partial(njit, fastmath=True, error_model="numpy")
    try:
        return decorator(cache=True)(function)
    except RuntimeError:  # Neither the package's directory nor the user's cache is writable.
        return decorator()(function)


class Scheme(NamedTuple):
    """An intact element's force is a sum of three products, each lengthwise ⊗ section."""

    weights: np.ndarray  # (node, element): the first lengthwise factor, which is diagonal
    derivatives: np.ndarray  # (2 node, node): the other two, for an element of unit length
    length_scales: np.ndarray  # (2, element): how those two scale with the length
    columns: np.ndarray  # (U, entries): where the three section factors, interleaved, are not 0
    factors: np.ndarray  # (U, entries): their values
    irregular_elements: np.ndarray  # indices of the elements at an end or in a slot
    irregular_stiffness: np.ndarray  # their dense matrices
    slot_nodes: np.ndarray  # (node, element) pairs whose mass a slot has changed
    slot_inverse_mass: np.ndarray  # their inverse mass, relative to the intact section's
    decay: np.ndarray  # (node, element): the damping factor on the previous increment
    compliance: np.ndarray  # (node, element): the increment per unit force
    load: np.ndarray
    source: int  # the element that starts at the source
    sensor_row: np.ndarray
    sensor: int  # the element that ends at the sensor


@_compile_kernel
def advance_field(
    scheme: Scheme, field: np.ndarray, increment: np.ndarray, source_forces: np.ndarray
) -> np.ndarray:
    """Take a central-difference step for each source force, and return the sensor's values.

    `field` and `increment`, its change in the previous step, are updated in place.
    """
    size, _, element_count = field.shape
    products, force = np.empty((size, 3 * NODES, element_count)), np.empty_like(field)
    sensor_values = np.zeros(len(source_forces))
    decay, compliance = scheme.decay.ravel(), scheme.compliance.ravel()
    fields, increments = field.reshape(size, -1), increment.reshape(size, -1)
    forces = force.reshape(size, -1)
    for step in range(len(source_forces)):
        _apply_lengthwise_factors(scheme, field, products)
        _apply_section_factors(
            scheme.columns, scheme.factors, products.reshape(3 * size, -1), forces
        )
        _compute_irregular_forces(scheme, field, force)
        for i in range(size):
            force[i, 0, scheme.source] -= source_forces[step] * scheme.load[i]
            for e in range(element_count - 1):
                shared = force[i, NODES - 1, e] + force[i, 0, e + 1]
                force[i, NODES - 1, e] = shared
                force[i, 0, e + 1] = shared
        _apply_slot_inverse_mass(scheme, force)
        for i in range(size):
            for n in range(len(decay)):
                increments[i, n] = decay[n] * increments[i, n] - compliance[n] * forces[i, n]
                fields[i, n] += increments[i, n]
            sensor_values[step] += scheme.sensor_row[i] * field[i, NODES - 1, scheme.sensor]
    return sensor_values


@_compile_kernel
def _apply_lengthwise_factors(scheme: Scheme, field: np.ndarray, products: np.ndarray) -> None:
    weights = scheme.weights.ravel()
    for i in range(len(field)):
        values, rows = field[i], products[i]
        flat, weighted = values.ravel(), rows.ravel()
        for n in range(len(flat)):
            weighted[n] = weights[n] * flat[n]
        u0, u1, u2, u3 = values[0], values[1], values[2], values[3]
        u4, u5, u6, u7 = values[4], values[5], values[6], values[7]
        for a in range(2 * NODES):
            # Held in registers, the factors cannot alias the output, so the loop is vectorised.
            m0, m1, m2, m3, m4, m5, m6, m7 = scheme.derivatives[a]
            row, scale = rows[NODES + a], scheme.length_scales[a // NODES]
            for e in range(len(row)):
                partial_sum = m0 * u0[e] + m1 * u1[e] + m2 * u2[e] + m3 * u3[e]
                row[e] = scale[e] * (
                    partial_sum + m4 * u4[e] + m5 * u5[e] + m6 * u6[e] + m7 * u7[e]
                )


@_compile_kernel
def _apply_section_factors(
    columns: np.ndarray, factors: np.ndarray, rows: np.ndarray, forces: np.ndarray
) -> None:
    for i in range(len(forces)):
        force = forces[i]
        for n in range(len(force)):
            force[n] = 0
        for j in range(0, columns.shape[1], 5):  # five at a time, to store less often
            f0, f1, f2, f3, f4 = factors[i, j : j + 5]
            c0, c1, c2, c3, c4 = columns[i, j : j + 5]
            r0, r1, r2, r3, r4 = rows[c0], rows[c1], rows[c2], rows[c3], rows[c4]
            for n in range(len(force)):
                force[n] += f0 * r0[n] + f1 * r1[n] + f2 * r2[n] + f3 * r3[n] + f4 * r4[n]


@_compile_kernel
def _compute_irregular_forces(scheme: Scheme, field: np.ndarray, force: np.ndarray) -> None:
    size = len(field)
    values = np.empty(NODES * size)
    for index, e in enumerate(scheme.irregular_elements):
        for a in range(NODES):
            for i in range(size):
                values[a * size + i] = field[i, a, e]
        for a in range(NODES):
            for i in range(size):
                total = 0.0
                for j in range(len(values)):
                    total += scheme.irregular_stiffness[index, a * size + i, j] * values[j]
                force[i, a, e] = total


@_compile_kernel
def _apply_slot_inverse_mass(scheme: Scheme, force: np.ndarray) -> None:
    values = np.empty(len(force))
    for index in range(len(scheme.slot_nodes)):
        a, e = scheme.slot_nodes[index, 0], scheme.slot_nodes[index, 1]
        for i in range(len(values)):
            values[i] = force[i, a, e]
        for i in range(len(values)):
            total = 0.0
            for j in range(len(values)):
                total += scheme.slot_inverse_mass[index, i, j] * values[j]
            force[i, a, e] = total
