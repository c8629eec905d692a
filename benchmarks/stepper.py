"""Times the HOBM stepper against the same scheme on scipy.sparse products.

    make benchmark-stepper

Both run the paper's validation case with the same mesh and step, on one thread. Meshing is timed;
imports and the kernel's one-off compilation are not. It then runs the mesh with the shortest
stable step, 4 mm aluminium with a 10 % slot, for 20 times the usual duration.
"""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import print_ratio, time_call

from crackecho.waves.hobm import stepper
from crackecho.waves.hobm.elements import NODES
from crackecho.waves.hobm.mesh import build_mesh
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

BEAM, SLOTS, SETUP = Beam(METALS["steel"].typical, 8e-3), [Slot(0.4, 0.375)], Setup()


def assemble_global_matrices(mesh):
    """Return the stiffness, the mass as one block per node, and each node's damping rate."""
    size, count = len(mesh.layering.load), (NODES - 1) * len(mesh.elements) + 1
    matrices = {element: mesh.layering.assemble_element(element) for element in set(mesh.elements)}
    entries, masses, damped = [], np.zeros((count, size, size)), np.zeros(count)
    for index, element in enumerate(mesh.elements):
        stiffness, mass = matrices[element]
        first = (NODES - 1) * index
        rows, columns = np.nonzero(abs(stiffness) > 1e-13 * abs(stiffness).max())
        entries.append((stiffness[rows, columns], rows + first * size, columns + first * size))
        blocks = np.einsum("aiaj->aij", mass.reshape(NODES, size, NODES, size))
        masses[first : first + NODES] += blocks
        damped[first : first + NODES] += element.damping * blocks[:, 0, 0]
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    indices = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((values, indices)), masses, damped / masses[:, 0, 0]


def simulate_with_sparse_matrices(step):
    """One product per step: the inverse mass and the damping are folded into the matrix."""
    mesh = build_mesh(BEAM, SLOTS, SETUP)
    stiffness, masses, damping = assemble_global_matrices(mesh)
    size, scaled = masses.shape[1], step / mesh.time_unit
    damped = damping * scaled / 2
    blocks = np.linalg.inv(masses) * (scaled**2 / (1 + damped))[:, None, None]
    blocks[abs(blocks) < 1e-12 * abs(blocks).max()] = 0
    compliance = sparse.block_diag(list(map(sparse.coo_array, blocks)), format="csr")
    compliance.eliminate_zeros()
    operator, decay = compliance @ stiffness, np.repeat((1 - damped) / (1 + damped), size)
    source, sensor = ((NODES - 1) * edge for edge in (mesh.source, mesh.sensor))
    load, sensor_row = (
        blocks[source] @ mesh.layering.load / BEAM.material.shear_modulus,
        mesh.layering.sensor_row,
    )
    times = np.arange(0, SETUP.duration + step, step)
    (field, increment), sensor_values = np.zeros((2, len(masses), size)), []
    flat_field, flat_increment = field.ravel(), increment.ravel()
    for force in SETUP.burst.compute_waveform(times):
        sensor_values.append(sensor_row @ field[sensor])
        flat_increment *= decay
        flat_increment -= operator @ flat_field
        increment[source] += force * load
        flat_field += flat_increment
    return np.interp(SETUP.times, times, sensor_values)


def check_long_term_stability():
    beam, setup = Beam(METALS["aluminium"].typical, 4e-3), Setup(samples=20 * SETUP.samples)
    field, _ = time_call("24 ms", lambda: stepper.simulate(beam, [Slot(0.4, 0.1)], setup))
    first, *later = abs(field.signal).reshape(20, -1).max(axis=1)
    print(
        f"steps of {field.step * 1e9:.1f} ns; "
        f"after 1.2 ms it stays below {max(later) / first:.1%} of its peak"
    )


def main():
    stepper.simulate(BEAM, SLOTS, Setup(samples=100))
    wavefield, crackecho_seconds = time_call(
        "crackecho", lambda: stepper.simulate(BEAM, SLOTS, SETUP)
    )
    peer_signal, peer_seconds = time_call(
        "scipy.sparse", lambda: simulate_with_sparse_matrices(wavefield.step)
    )
    difference = np.linalg.norm(wavefield.signal - peer_signal) / np.linalg.norm(peer_signal)
    print(f"steps of {wavefield.step * 1e9:.1f} ns; the signals differ by {difference:.1e}")
    print_ratio(crackecho_seconds, peer_seconds)
    check_long_term_stability()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
