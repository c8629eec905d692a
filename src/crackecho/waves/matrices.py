"""Linear algebra on batches of mode matrices.

Mode axes come first: a vector is (modes, ...) and a matrix is (rows, columns, ...). The trailing
batch axes, usually (cases, frequencies), broadcast. Up to `_MAX_ELEMENTWISE_SIZE` modes, each
entry is one array operation over the batch. Larger matrices go to BLAS and LAPACK.
"""

import numpy as np

_MAX_ELEMENTWISE_SIZE = 3


def apply_matrix(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The matrix-vector product."""
    if len(vector) > _MAX_ELEMENTWISE_SIZE:
        return np.einsum("ij...,j...->i...", matrix, vector)
    product = matrix[:, 0] * vector[0]
    for index in range(1, len(vector)):
        product += matrix[:, index] * vector[index]
    return product


def multiply_matrices(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if len(right) > _MAX_ELEMENTWISE_SIZE:
        return _move_modes_first(_move_modes_last(left) @ _move_modes_last(right))
    product = left[:, 0, None] * right[0]
    for index in range(1, len(right)):
        product += left[:, index, None] * right[index]
    return product


def invert_matrix(matrix: np.ndarray) -> np.ndarray:
    size = len(matrix)
    if size > _MAX_ELEMENTWISE_SIZE:
        return _move_modes_first(np.linalg.inv(_move_modes_last(matrix)))
    adjugate = np.empty(matrix.shape, matrix.dtype)
    if size == 1:
        adjugate[:] = 1
    elif size == 2:
        adjugate[0, 0], adjugate[1, 1] = matrix[1, 1], matrix[0, 0]
        adjugate[0, 1], adjugate[1, 0] = -matrix[0, 1], -matrix[1, 0]
    else:
        for row, column in np.ndindex(3, 3):
            first, second = matrix[row - 2], matrix[row - 1]
            cofactor = np.multiply(first[column - 2], second[column - 1], adjugate[column, row])
            cofactor -= first[column - 1] * second[column - 2]
    determinant = apply_matrix(matrix[:1], adjugate[:, 0])[0]
    adjugate *= 1 / determinant
    return adjugate


def sum_round_trips(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(I - `first` `second`)⁻¹: the sum of all multiple reflections between two reflectors."""
    difference = multiply_matrices(first, second)
    np.negative(difference, out=difference)
    for index in range(len(difference)):
        difference[index, index] += 1
    return invert_matrix(difference)


def build_diagonal_matrix(diagonal: np.ndarray) -> np.ndarray:
    matrix = np.zeros((len(diagonal), *diagonal.shape), diagonal.dtype)
    matrix[np.diag_indices(len(diagonal))] = diagonal
    return matrix


def convert_to_batch(stack: np.ndarray) -> np.ndarray:
    """View a (frequencies, modes...) `stack` as a batch of one case, (modes..., 1, frequencies)."""
    return np.moveaxis(stack, 0, -1)[..., None, :]


def compute_phasor(angle: np.ndarray) -> np.ndarray:
    """exp(-i `angle`) for a complex angle, from real functions: several times faster than exp."""
    phase, magnitude = np.ascontiguousarray(angle.real), np.exp(np.ascontiguousarray(angle.imag))
    phasor = np.empty(angle.shape, np.result_type(angle, np.complex64))
    phasor.real, phasor.imag = magnitude * np.cos(phase), -magnitude * np.sin(phase)
    return phasor


def _move_modes_last(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(matrix, (0, 1), (-2, -1)))


def _move_modes_first(stack: np.ndarray) -> np.ndarray:
    return np.moveaxis(stack, (-2, -1), (0, 1))
