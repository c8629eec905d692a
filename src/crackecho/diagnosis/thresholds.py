"""Every threshold of the diagnosis, with its unit and its reason.

Priors are in `inference.parameters` and `inference.damage_kinds`, and interval scales are data
that the `calibrate` stage fits. "bursts" are burst durations, and "nats" are log evidence.
"""

from dataclasses import dataclass
from typing import Annotated as Unit


@dataclass(frozen=True)
class Thresholds:
    """Each field is annotated with its unit, and the comment above it gives its reason."""

    # Screening.
    # Nyquist's 2, with room for the anti-aliasing filter.
    min_sample_rate: Unit[float, "tops of the main lobe"] = 2.3
    # Noise alone reaches about 6.
    min_pulse_contrast: Unit[float, "lower quartiles of the envelope"] = 9
    # A sharp resonance can pull a six-cycle burst's spectral peak by half of this.
    max_detuning: Unit[float, "of the carrier frequency"] = 0.22
    # The pulse's leading half must be in the record to be fitted.
    min_pretrigger: Unit[float, "bursts before the pulse's peak"] = 0.4
    # The low-pass filter and the pulse's tail leave no samples for echoes in less.
    min_record: Unit[float, "bursts after the pulse's peak"] = 1.6
    # Bounds the fit's time and memory: 15 ms, or about 20 m of beam, at the default burst.
    max_record: Unit[float, "bursts after the pulse's peak"] = 150
    # Distortion beyond these changes the pulse's amplitude by more than the model's error.
    max_second_harmonic: Unit[float, "of the carrier's amplitude"] = 0.05
    max_third_harmonic: Unit[float, "of the carrier's amplitude"] = 0.025
    # Repeated shots differ by noise and jitter only. A 5 % notch echoes more than this.
    max_shot_difference: Unit[float, "of the direct pulse"] = 0.015
    # No wave in a metal is faster, so an earlier burst on another channel is the drive.
    max_wave_speed: Unit[float, "m/s"] = 7000
    # A1 cuts on at π, where the two-mode model fails.
    max_dimensionless_frequency: Unit[float, "2π f h / c_s at the carrier"] = 2.55

    # Repair.
    # Gaussian noise exceeds this once in 10^15 samples.
    outlier_level: Unit[float, "standard deviations of the noise"] = 8
    # A rectangular window's edges and mild distortion stay below this.
    min_spike_height: Unit[float, "of the local amplitude"] = 0.15
    # More outliers than this are the signal's own shape, and are left alone.
    max_spike_count: Unit[int, "spikes"] = 50
    # With a coarser step, a quiet record is constant without having dropped out.
    max_dropout_step: Unit[float, "of the record's range"] = 1e-3
    # A burst fades into a quiet stretch one step at a time; a drop-out cuts it off.
    min_dropout_jump: Unit[float, "steps of the digitiser"] = 4

    # Burst estimation. A transducer moves the default burst's estimates by up to these.
    default_frequency_tolerance: Unit[float, "of the frequency"] = 0.12
    default_cycles_tolerance: Unit[float, "of the number of cycles"] = 0.25

    # The error model of a baseband sample, as (smallest, nominal, largest).
    # Tables are exact to about 0.5 %, and a meshed transducer leaves 1 to 3 %.
    echo_error: Unit[tuple[float, float, float], "of the local echo"] = (0.008, 0.025, 0.08)
    # Evanescent modes and the transducer's own resonances ring after the pulse.
    pulse_error: Unit[tuple[float, float, float], "of the direct pulse"] = (3e-4, 2.5e-3, 6e-3)
    # Modes outside the model spread a part of the strongest echo over the record.
    clutter: Unit[float, "of the strongest echo's error"] = 0.12
    # Band-limiting and single precision leave this much in a noise-free record.
    noise_floor: Unit[float, "of the direct pulse"] = 5e-4
    # An analogue band-pass hides the noise above the band. Up to this much is assumed within it.
    filtered_noise: Unit[float, "of the direct pulse"] = 3e-3

    # Search.
    max_defect_count: Unit[int, "defects"] = 4
    # Noise alone offers about 7 somewhere in a record.
    min_matched_filter_gain: Unit[float, "nats"] = 8
    # The scan of resonances leaves up to half of this in the tail of a pulse without echoes.
    min_near_echo: Unit[float, "of the direct pulse"] = 0.04
    # A hypothesis further behind the best has no posterior weight, and is not expanded.
    evidence_window: Unit[float, "nats"] = 12
    # A fit has converged when a step and the two before it gain less than this.
    convergence_tolerance: Unit[float, "nats"] = 0.7
    max_iteration_count: Unit[int, "Gauss-Newton steps"] = 20
    max_expansion_count: Unit[int, "hypotheses"] = 18
    # The shape grid is coarse, so a shape that matches this well may yet fit best.
    min_shape_score: Unit[float, "of the best shape's score"] = 0.8
    max_shape_count: Unit[int, "alternative shapes of all defects"] = 7
    # A fit converges from about this far in the log of the thickness over the shear speed.
    transit_reach: Unit[float, "nepers"] = 0.17
    # Beyond this, the record is refitted with each stated value released in turn.
    max_prior_tension: Unit[float, "standard deviations"] = 1.5
    # Two reflectors that are closer cannot be told from one of another shape.
    resolution: Unit[float, "bursts of round-trip delay"] = 0.25

    # Decision.
    # Odds of about 1,000 to 1 report damage; odds above 1 to 7 withhold "intact".
    damage_log_odds: Unit[float, "nats"] = 7
    intact_log_odds: Unit[float, "nats"] = 2
    # A smaller loss of section echoes no more than clay, grain or a rough face does.
    min_area_loss: Unit[float, "of the section"] = 0.05
    # Ringing and unmodelled modes leave echoes up to the first, and the second beside an echo.
    min_reflection: Unit[float, "of the incident wave"] = 0.006
    min_relative_reflection: Unit[float, "of the strongest reflection"] = 0.1
    # A further defect that is less probable is mentioned, but not listed.
    min_defect_probability: Unit[float, "posterior probability"] = 0.9
    # The Laplace evidence of two fits errs by a nat or two.
    evidence_temperature: Unit[float, "nats per nat"] = 1.5
    # An earlier echo trades off against the pulse's shape, and its fits converge to about 10 nats.
    overlap_delay: Unit[float, "bursts"] = 0.6
    overlap_temperature: Unit[float, "nats per nat"] = 4
    # Several defects can mimic one of another shape if they are closer than this.
    min_defect_spacing: Unit[float, "bursts of round-trip delay"] = 0.55
    # An echo nearer to the direct pulse cannot be told from that pulse's shape.
    min_defect_delay: Unit[float, "bursts"] = 0.29
    # A size this near the tables' limit may lie beyond it.
    table_margin: Unit[float, "of the section"] = 0.05
    # With no length stated, the scale comes from the dispersion, which the tables give to this.
    dispersion_scale_error: Unit[float, "of the location"] = 0.007
    # Clay returns less than this, so a stronger echo near the end is damage.
    max_clay_reflection: Unit[float, "of the incident wave"] = 0.08
    # Damage that takes more of the section echoes much as a free end does.
    min_end_size: Unit[float, "of the section"] = 0.6
    # A reflector closer to a fitted end is part of that end.
    end_zone: Unit[float, "m"] = 0.05
    # With no length stated, an end nearer than the default range's stop may be a defect instead.
    default_range_stop: Unit[float, "m"] = 0.9
    # A right model leaves less, so a fit above this is searched further.
    close_misfit: Unit[float, "nominal variances"] = 1
    # Above the first, only a single defect is reported: several can mimic a wrong model, and an
    # intact beam leaves no excuse for a misfit. Above the second, no verdict is given.
    suspect_misfit: Unit[float, "nominal variances"] = 1.6
    max_misfit: Unit[float, "nominal variances"] = 3
    # An echo this far above its uncertainty passes `damage_log_odds` almost surely.
    detection_level: Unit[float, "standard deviations"] = 9
    # A record that could hide a deeper notch clears nothing.
    max_hidden_depth: Unit[float, "of the thickness"] = 0.25
    # A beam and a transducer change a burst by at least 0.02, so less is the drive itself.
    min_pulse_change: Unit[float, "of the direct pulse"] = 0.012
    # So is a pulse with far less than the 0.02 of nonlinear phase that 50 mm of beam give.
    min_pulse_chirp: Unit[float, "of a six-cycle direct pulse"] = 0.005
    # Temperature changes a permanent echo by less; more is new damage at the same location.
    max_permanent_change: Unit[float, "of the baseline's reflection"] = 0.15
    # 50 K.
    max_baseline_stretch: Unit[float, "of the elapsed time"] = 0.01


THRESHOLDS = Thresholds()
