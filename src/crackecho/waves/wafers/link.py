"""A bonded wafer as a link of the forward model.

Under the wafer, the beam and the wafer form one composite waveguide, whose modes are matched to the
bare beam's at the wafer's two ends. The wafer is isotropic and perfectly bonded. A voltage acts as
a uniform lengthwise stress in it, and its charge measures its mean lengthwise strain.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.polynomial import legendre

from crackecho.runtime.errors import require_within
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.materials import Material
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.propagation import WaveField, read_sensor
from crackecho.waves.sections.assembly import SectionMatrices
from crackecho.waves.sections.modes import Modes, solve_modes
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.transducers import Transducer

if TYPE_CHECKING:
    from crackecho.waves.specimens import Beam

PZT = Material(7750, 63e9, 0.33)  # a soft lead zirconate titanate, with its electrodes shorted
_LAYER_ORDER = 2  # of the polynomials through the wafer's thickness


@dataclass(frozen=True, eq=False)
class BondedWafer:
    """A wafer on one section. Amplitudes are taken at its two ends, and are equal at both.

    `launched` (modes, cases, frequencies) are the waves from a blocked force of 1 N per metre of
    the beam's width, at unit shear modulus. `weights` give the wafer's mean strain from arriving
    waves, and `feedthrough` (cases, frequencies) is its strain from its own drive.
    """

    scatterer: Scatterer
    launched: np.ndarray
    weights: np.ndarray
    feedthrough: np.ndarray

    @property
    def sources(self) -> list[Transducer]:
        """For `solve_amplitudes`, on a chain that holds `scatterer`."""
        return [
            Transducer(self.scatterer.start, None, self.launched),
            Transducer(self.scatterer.stop, self.launched),
        ]

    def read_strain(self, field: WaveField) -> np.ndarray:
        """The spectrum (cases, frequencies) of the mean strain, whether or not it is the source."""
        strain = read_sensor(field, Transducer(self.scatterer.start, self.weights))
        strain = strain + read_sensor(field, Transducer(self.scatterer.stop, None, self.weights))
        is_driven = any(source.rightward is self.launched for source in field.sources)
        return strain + is_driven * self.feedthrough


@dataclass(frozen=True)
class Wafer:
    """Centred at `location` on the top face's centre line. All lengths are in metres.

    On a narrower beam, and in plane stress, it covers the whole width.
    """

    name: ClassVar[str] = "wafer"
    location: float
    length: float = 7e-3
    thickness: float = 0.5e-3
    width: float = 6e-3
    material: Material = PZT

    def __post_init__(self) -> None:
        require_within("the wafer's location", self.location * 1e3, 0, 20_000, "mm")
        require_within("the wafer's length", self.length * 1e3, 1, 50, "mm")
        require_within("the wafer's thickness", self.thickness * 1e3, 0.01, 3, "mm")
        require_within("the wafer's width", self.width * 1e3, 1, 200, "mm")

    def compute_reach(self, beam: Beam) -> float:
        return self.length / 2

    def build_link(self, beam: Beam, section: RectangleSection) -> BondedWafer:
        """Between all the modes of `section`, which is what `beam.solve_section` gave."""
        return self.match_modes(beam, section.guide, section.modes)

    def match_modes(self, beam: Beam, guide: Waveguide, modes: Modes) -> BondedWafer:
        """As `build_link`, for `modes` of `guide` in any scaling."""
        composite, is_beam, load = self._assemble_composite(beam, guide)
        inner = solve_modes(composite, modes.omega, np.ones(len(load), bool))
        transfer = np.exp(-1j * inner.wavenumbers * (self.length / beam.thickness))[:, None]
        (even, port_load, compliance), (odd, _, _) = (
            _condense_end_face(inner, sign * transfer, is_beam, load) for sign in (1, -1)
        )
        even_reflection, odd_reflection = map(modes.compute_reflection, (even, odd))
        launched = np.linalg.solve(even @ modes.shapes - modes.forces, port_load[..., None])[..., 0]
        standing = modes.shapes @ even_reflection + modes.mirror * modes.shapes
        elongation = 2 * ((port_load * np.matvec(modes.shapes, launched)).sum(1) + compliance)
        scattering = Scattering.from_symmetric(
            convert_to_batch((even_reflection + odd_reflection) / 2),
            convert_to_batch((even_reflection - odd_reflection) / 2),
            self.length / 2,
        )
        return BondedWafer(
            Scatterer(self.location, scattering),
            convert_to_batch(launched),
            convert_to_batch((port_load[..., None] * standing).sum(1) / self.length),
            convert_to_batch(elongation / self.length),
        )

    def _assemble_composite(
        self, beam: Beam, guide: Waveguide
    ) -> tuple[SectionMatrices, np.ndarray, np.ndarray]:
        """The section under the wafer, a mask of the beam's entries of its U, and the drive's load.

        The other entries are the wafer's Legendre coefficients in z from degree 1. That of degree
        0 follows from the bond.
        """
        thickness = self.thickness / beam.thickness
        coverage = min(self.width / beam.width, 1) if beam.width and guide.across.width else 1
        across = replace(guide.across, width=guide.across.width * coverage / thickness)
        layer = Waveguide(self.material.poisson, _LAYER_ORDER, across)
        component, z, y = layer.entries[..., None]
        beam_component, _, beam_y = guide.entries
        from_beam = (component == beam_component) * (z == 0)
        from_beam = from_beam * _restrict_legendre(beam_y.max(), coverage)[y, beam_y]
        is_same_column = (component == component.T) & (y == y.T)
        from_layer = np.eye(len(z)) - is_same_column * (z == 0) * (-1.0) ** z.T
        is_free = z[:, 0] > 0
        order = np.argsort(np.append(beam_component, component[is_free]) > 0, kind="stable")
        to_layer = np.hstack([from_beam, from_layer[:, is_free]])[:, order]
        to_beam = np.eye(len(beam_y), len(order))[:, order]

        modulus = coverage * self.material.shear_modulus / beam.material.shear_modulus
        density = coverage * self.material.density / beam.material.density
        factors = {"e2": modulus * thickness, "e1": modulus, "e0": modulus / thickness}
        matrices = {
            name: to_beam.T @ getattr(guide.section, name) @ to_beam
            + factor * to_layer.T @ getattr(layer.section, name) @ to_layer
            for name, factor in (factors | {"mass": density * thickness}).items()
        }
        axial_count = guide.section.axial + int((component[is_free] == 0).sum())
        load = layer.get_coefficient_row(0, 0) @ to_layer
        return SectionMatrices(**matrices, axial=axial_count), order < len(beam_y), load


def _restrict_legendre(order: int, share: float) -> np.ndarray:
    """Column n expands P_n(`share` y) in the Legendre polynomials of y."""
    points = legendre.leggauss(order + 1)[0]
    return np.linalg.solve(
        legendre.legvander(points, order), legendre.legvander(share * points, order)
    )


def _condense_end_face(
    inner: Modes, transfer: np.ndarray, is_beam: np.ndarray, load: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The composite's right end, with the wafer's own unknowns eliminated.

    `transfer` is exp(-i k length) in even motion, and its negative in odd motion. Returns, at each
    frequency, the dynamic stiffness (U, U) and the load (U,) on the beam's unknowns, and the work
    of `load` while those are fixed.
    """
    displacements = inner.shapes * transfer + inner.mirror * inner.shapes
    forces = inner.forces * transfer - inner.mirror * inner.forces
    stiffness = np.pad(np.linalg.solve(displacements.mT, forces.mT).mT, ((0, 0), (0, 1), (0, 1)))
    stiffness[:, -1, :-1] = stiffness[:, :-1, -1] = -load
    kept = np.append(is_beam, True)
    kept_rows, other_rows = stiffness[:, kept], stiffness[:, ~kept]
    condensed = kept_rows[..., kept] - kept_rows[..., ~kept] @ np.linalg.solve(
        other_rows[..., ~kept], other_rows[..., kept]
    )
    return condensed[:, :-1, :-1], -condensed[:, :-1, -1], -condensed[:, -1, -1]
