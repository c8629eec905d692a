"""A fit in the time domain, for the report."""

import numpy as np

from crackecho.diagnosis.decision.posterior import Reflector
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.result import Overlay
from crackecho.signals.conditioning import resample_signal
from crackecho.signals.signal import Signal


def build_overlay(fit: Fit, recording: Signal, damage: list[Reflector]) -> Overlay:
    """`recording` is the conditioned signal, and `damage` are the reflectors to label."""
    samples = fit.observation.values - fit.residual
    return modulate_fit(fit.observation, samples, recording, _list_arrivals(fit, damage))


def modulate_fit(
    observation: Observation,
    samples: np.ndarray,
    recording: Signal,
    arrivals: list[tuple[str, float]],
) -> Overlay:
    """The overlay of a model's baseband `samples`, with the `arrivals` that are in the record."""
    burst, coarse = observation.stated.analysis_burst, observation.times
    times = np.arange(coarse[0], coarse[-1], 1 / (16 * burst.frequency))
    carrier = np.exp(2j * np.pi * burst.frequency * times)
    analytic = observation.build_interpolation(times) @ samples * carrier
    recorded = resample_signal(recording, burst, times)
    # Demodulation divided out the gain and the phase, and least squares restores them.
    quadratures = np.column_stack([analytic.real, analytic.imag])
    fitted = quadratures @ np.linalg.lstsq(quadratures, recorded)[0]
    peak = abs(recorded).max()
    arrivals = [(name, time) for name, time in arrivals if time < times[-1]]
    return Overlay(times, recorded / peak, fitted / peak, arrivals)


def _list_arrivals(fit: Fit, damage: list[Reflector]) -> list[tuple[str, float]]:
    hypothesis = fit.hypothesis
    bar_speed = hypothesis.get_dimension("speed") * np.sqrt(
        2 * (1 + hypothesis.prior.metal.poisson)
    )
    arrivals = [("direct pulse", 0.0)]
    for number, reflector in enumerate(damage, 1):
        name, delay = f"defect {number}", float(fit.compute_delay(reflector.location))
        arrivals.append((name, delay))
        if number == 1 and reflector.kind.name in ("notch", "thinning"):
            ratio = fit.response.group_velocity / bar_speed
            arrivals.append((f"{name}, as S0", delay * (1 + ratio) / 2))
    if fit.end_delay:
        arrivals.append(("far end", float(fit.compute_delay(hypothesis.get_dimension("length")))))
    return arrivals
