"""A slot's reflection by both solvers, and how it changes with the mesh and with the depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crackecho.waves.damage import notch_mesh
from crackecho.waves.hobm import harmonic
from crackecho.waves.hobm.mesh import Meshing, build_mesh, compute_element_length
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.modes import Modes
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.specimens import Beam, Setup, Slot


def compute_mesh_convergence(beam: Beam, crack: Slot, setup: Setup) -> list[dict[str, str | float]]:
    """Tabulate the error of the complex A0 reflection in the main lobe, against a finer mesh."""
    frequencies = np.linspace(*setup.burst.main_lobe, 7)[1:-1]
    size = compute_element_length(beam.thickness, beam.material.shear_speed, setup.burst)
    uniform = [Meshing(sublayers=n, element_length=size / n) for n in (1, 2, 4, 8)]
    graded = [Meshing(corner_levels=levels) for levels in range(4)]
    series = {
        "HOBM, elements halved": [
            compute_hobm_reflection(beam, crack, setup, m, frequencies) for m in uniform
        ],
        "HOBM, graded to the corner": [
            compute_hobm_reflection(beam, crack, setup, m, frequencies) for m in graded
        ],
        "fast solver, graded": [
            compute_fast_reflection(beam, crack, frequencies, levels)[0] for levels in range(4)
        ],
    }
    reference = compute_fast_reflection(beam, crack, frequencies, levels=5, order=7)[0]
    return [
        {
            "series": name,
            "level": level,
            "error_percent": float(
                100 * np.linalg.norm(values - reference) / np.linalg.norm(reference)
            ),
        }
        for name, results in series.items()
        for level, values in enumerate(results)
    ]


def compute_reflection_by_depth(
    beam: Beam, crack: Slot, setup: Setup, depths_percent: Sequence[float]
) -> list[dict[str, float]]:
    """Tabulate reflection at the centre frequency. `energy_error` is |outgoing/incident - 1|."""
    frequencies, rows = np.array([setup.burst.frequency]), []
    for percent in sorted(depths_percent):
        slot = replace(crack, depth=percent / 100)
        reflection, power_fractions, s0_index = compute_fast_reflection(beam, slot, frequencies)
        rows.append(
            {
                "depth_percent": percent,
                "converged": abs(reflection[0]),
                "paper_mesh": abs(
                    compute_hobm_reflection(beam, slot, setup, Meshing(), frequencies)[0]
                ),
                "converted_to_s0": np.sqrt(power_fractions[0, 0, s0_index]),
                "energy_error": abs(power_fractions.sum() - 1),
            }
        )
    return rows


def compute_hobm_reflection(
    beam: Beam, crack: Slot, setup: Setup, meshing: Meshing, frequencies: np.ndarray
) -> np.ndarray:
    """Return the A0 reflection coefficient referred to the slot's centre, with no absorber."""
    mesh = build_mesh(beam, [crack], setup, meshing)
    edges = mesh.edges - crack.location
    faces = np.argmin(abs(edges[:, None] - [-crack.width / 2, crack.width / 2]), axis=0)
    first, last = faces + np.array([-1, 1]) * (1 + meshing.corner_levels)
    modes = mesh.layering.solve_modes(2 * np.pi * frequencies * mesh.time_unit)
    reflection, _ = harmonic.Chain(mesh.layering).solve_scattering(mesh.elements[first:last], modes)
    return _refer_to_slot_centre(reflection, modes, -edges[first] / beam.thickness)


def compute_fast_reflection(
    beam: Beam, crack: Slot, frequencies: np.ndarray, levels: int = 2, order: int = 5
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return A0's reflection coefficient, the fractions of its power, and S0's mode index.

    The fractions have the shape (reflected or transmitted, frequencies, modes).
    """
    guide = Waveguide(beam.material.poisson, order, WidthBasis((beam.width or 0) / beam.thickness))
    modes = guide.solve_modes(2 * np.pi * frequencies * beam.thickness / beam.material.shear_speed)
    mesh = notch_mesh.build_graded_mesh(crack.depth, crack.width / beam.thickness, levels)
    scattering = np.array(notch_mesh.solve_scattering(guide, modes, mesh))
    power_fractions = abs(scattering[..., 0]) ** 2 * modes.power / modes.power[:, :1]
    return (
        _refer_to_slot_centre(scattering[0], modes, mesh.reach),
        power_fractions,
        guide.flexural.sum(),
    )


def _refer_to_slot_centre(reflection: np.ndarray, modes: Modes, half_length: float) -> np.ndarray:
    return reflection[:, 0, 0] * np.exp(2j * modes.wavenumbers[:, 0] * half_length)
