"""The thresholds that rods and tubes add to `diagnosis.thresholds`. "pulses" are durations."""

from dataclasses import dataclass
from typing import Annotated as Unit


@dataclass(frozen=True)
class CylinderThresholds:
    """Each field is annotated with its unit, and the comment above it gives its reason."""

    # A burst's half cycles cancel, to within a third; an impact has one sign.
    min_impact_balance: Unit[float, "net area over total area"] = 0.6
    # A shorter excursion is a spike.
    min_impact_width: Unit[int, "samples above half its height"] = 6
    # A quantised pulse stays at its extreme for less.
    max_plateau: Unit[float, "of the samples above half its height"] = 0.3
    # An off-centre blow also bends the rod, and a single gauge reads that throughout the record.
    impact_noise: Unit[float, "of the direct pulse"] = 0.01
    # A striker rings and rebounds, which sends further pulses of another shape.
    max_rebound: Unit[float, "of the direct pulse"] = 0.2
    # Noise alone leaves about a third of its largest peak.
    max_noise: Unit[float, "of the direct pulse"] = 0.15

    # The model's error in an echo, as (smallest, nominal, largest).
    echo_error: Unit[tuple[float, float, float], "of the echo"] = (0.01, 0.04, 0.7)
    # An echo that leaves more has a shape that no single notch or end gives.
    max_echo_misfit: Unit[float, "nominal variances"] = 6
    # A notch's echo of an impact has no net area, but drift and dispersion leave this much.
    max_area_ratio: Unit[float, "of the direct pulse's area"] = 0.15
    # An end's echo that leaves more may include that of a notch just before it.
    max_end_error: Unit[float, "of the incident wave"] = 0.06
    # The RMS echo of the flexural waves that a one-sided notch launches and converts back.
    # In the tables a notch of reflection r converts about 1.6 r (1 - r), and dispersion halves it.
    conversion_echo: Unit[float, "of the product of two notches' r (1 - r)"] = 1.25
    # A later echo that is not this much larger may be one of those.
    conversion_margin: Unit[float, "of that RMS echo"] = 3
    # Waves near a cut-on stay at the notch, and lengthen its echo by up to these.
    max_ringing: Unit[float, "of the notch's reflection"] = 0.4
    ringing_duration: Unit[float, "pulses"] = 2
    # An echo behind another that is not this much larger than its multiple may be that one's error.
    multiple_margin: Unit[float, "of the nearer reflection²"] = 1.5

    # The Occam factor of a reflector's location, amplitude and phase.
    reflector_cost: Unit[float, "nats"] = 10
    # The longest model of the pulse has decayed to 0.1 % by then.
    max_tail: Unit[float, "pulses"] = 4
    # Reflectors at the peaks of the matched filter are fitted, up to this many at each step.
    max_candidate_count: Unit[int, "peaks"] = 3
    # The 95 % quantile for an echo's amplitude, slope and phase; and the 99.9 % quantile.
    shape_misfit: Unit[float, "chi-square"] = 7.8
    max_shape_misfit: Unit[float, "chi-square"] = 16.3
    # A real notch's echo differs from the tables' by these: its faces are not flat or square, and
    # the direct pulse includes the source's near field.
    shape_error: Unit[tuple[float, ...], "log amplitude, exponent, rad"] = (0.06, 0.15, 0.3)
    # By default, the range starts and stops where an echo is clear of the direct pulse and of the
    # far end's. A longer dead zone must be excluded with --from-mm or --to-mm.
    max_dead_zone: Unit[float, "pulses of round-trip delay"] = 1.0
    # Only an end reflects more, or damage beyond any table.
    min_end_reflection: Unit[float, "of the incident wave"] = 0.8
    # The far end's echo contradicts the stated length and metal beyond this.
    max_speed_tension: Unit[float, "standard deviations"] = 4


CYLINDER_THRESHOLDS = CylinderThresholds()
