"""The paper's solver: central differences in time, on the layered spectral elements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.hobm.elements import NODES, build_lengthwise_basis
from crackecho.waves.hobm.kernel import advance_field
from crackecho.waves.hobm.mesh import Meshing, build_mesh
from crackecho.waves.hobm.scheme import build_scheme
from crackecho.waves.hobm.stability import compute_stable_step
from crackecho.waves.specimens import Beam, Setup, Slot

_SAFETY_FACTOR = 0.98
_MAX_STEPS = 20_000_000
_FRAME_COUNT_RANGE = (40, 2000)


@dataclass(frozen=True, eq=False)
class Wavefield:
    """A simulation's result, in metres and seconds, for a 1 N/m source.

    `signal` is the sensor's, at the setup's times. `motion` is (frames, 2, z, x): u and w on the
    centre plane at `times`.
    """

    signal: np.ndarray
    step: float
    times: np.ndarray
    x: np.ndarray
    z: np.ndarray
    motion: np.ndarray


@limit_to_one_thread()
def simulate(
    beam: Beam,
    slots: Sequence[Slot] = (),
    setup: Setup | None = None,
    meshing: Meshing | None = None,
    step: float | None = None,
    record_frames: bool = False,
) -> Wavefield:
    """Integrate in time. `step` is in seconds; its default is just under the stability limit.

    With `record_frames`, the frames are close enough together to resolve the burst's cycles.
    """
    setup = setup or Setup()
    mesh = build_mesh(beam, slots, setup, meshing)
    step = _select_time_step(step, compute_stable_step(mesh), setup)
    times = step * np.arange(math.ceil(setup.duration / step) + 1)
    source_forces = setup.burst.compute_waveform(times[:-1]) / beam.material.shear_modulus
    scheme = build_scheme(mesh, step / mesh.time_unit)
    field, increment = np.zeros((2, len(scheme.load), NODES, len(mesh.elements)))
    frame_count = int(
        np.clip(record_frames * 8 * setup.burst.frequency * setup.duration, *_FRAME_COUNT_RANGE)
    )
    chunks = np.array_split(source_forces, min(frame_count, len(source_forces)))
    sensor_values, motion = [np.zeros(1)], []
    for chunk in track_progress(chunks, "Stepping"):
        sensor_values.append(advance_field(scheme, field, increment, chunk))
        motion.append((mesh.layering.centre_line @ _flatten_nodes(field)).astype(np.float32))
    edges, z = mesh.edges, mesh.layering.z
    return Wavefield(
        signal=np.interp(setup.times, times, np.concatenate(sensor_values)),
        step=step,
        times=times[np.cumsum([len(chunk) for chunk in chunks])],
        x=_flatten_nodes(edges[:-1] + np.outer(build_lengthwise_basis(1).points, np.diff(edges))),
        z=np.sort(np.append(z, (z[:-1] + z[1:]) / 2)) * beam.thickness,
        motion=np.array(motion),
    )


def _select_time_step(step: float | None, limit: float, setup: Setup) -> float:
    if step is None:
        step = min(_SAFETY_FACTOR * limit, 0.005 / setup.burst.frequency)
    elif not 0 < step <= limit:
        limit_ns = math.floor(limit * 1e12) / 1e3
        raise InputError(
            f"the step is {step * 1e9:g} ns, and this mesh is stable only above 0 and up to "
            f"{limit_ns:g} ns; give such a step, or leave it out"
        )
    require_within("the number of time steps", setup.duration / step, 1, _MAX_STEPS)
    return step


def _flatten_nodes(values: np.ndarray) -> np.ndarray:
    """Reshape (..., node in element, element) to (..., node along the beam)."""
    inner = values[..., :-1, :].swapaxes(-1, -2).reshape(*values.shape[:-2], -1)
    return np.concatenate([inner, values[..., -1, -1:]], axis=-1)
