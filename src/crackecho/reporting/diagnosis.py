"""The page of `diagnose --report`: one self-contained HTML file, with inline SVG drawings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crackecho.diagnosis.result import Diagnosis, DistanceProfile, Overlay
from crackecho.reporting.pages import write_page
from crackecho.runtime.outputs import DIAGNOSIS_REPORT, check_outputs

_LEFT, _WIDTH, _MIDDLE, _HALF_HEIGHT = 50, 930, 170, 110  # of the plot, in SVG units
_MAX_POINT_COUNT = 3000
_BEAM_MARGIN_MM = 100  # drawn past the farthest feature
_PROFILE_HEIGHT, _PROFILE_DECIBELS = 210, (-60, 10)  # in SVG units; over the direct pulse
_VALUE_FORMATS = {
    "density_kg_m3": "density {} kg/m³",
    "youngs_gpa": "Young's modulus {} GPa",
    "poisson": "Poisson's ratio {}",
    "frequency_khz": "burst {} kHz",
    "cycles": "{} cycles",
    "sensor_mm": "sensor at {} mm",
    "slot_mm": "slot {} mm wide",
    "source_mm": "source at {} mm",
}


def write_report(
    entries: Sequence[tuple[str, Diagnosis]], target: Path | str, force: bool = False
) -> None:
    """`entries` are each recording's name and diagnosis.

    Without `force`, an existing `target` must be a writable diagnosis report.
    """
    check_outputs((Path(target), replace(DIAGNOSIS_REPORT, suffixes=())), force=force)
    contexts = [
        {
            "name": name,
            "result": result,
            "given": [_format_given_value(*item) for item in result.given.items()],
            "plot": result.overlay and _build_plot(result.overlay),
            "beam": (axis := _build_beam_axis(result)),
            "profile": axis
            and result.profile
            and _build_profile_plot(result.profile, axis["scale"]),
        }
        for name, result in entries
    ]
    write_page("diagnosis.html", Path(target), entries=contexts)


def _format_given_value(name: str, value: object) -> str:
    default_format = f"{name.removesuffix('_mm')} {{}}{' mm' * name.endswith('_mm')}"
    text = f"{value:.4g}" if isinstance(value, float) else value
    return _VALUE_FORMATS.get(name, default_format).format(text)


def _build_plot(overlay: Overlay) -> dict[str, Any]:
    """SVG coordinates. The vertical scale fits the echoes, so the direct pulse is clipped."""
    times = overlay.times
    echoes = abs(overlay.recorded[times > -0.8 * times[0]])
    scale = float(np.clip(1.15 * echoes.max(initial=0), 0.04, 1.05))

    def compute_x(time: Any) -> Any:
        return np.round(_LEFT + _WIDTH * (time - times[0]) / np.ptp(times), 1)

    def format_points(values: np.ndarray) -> str:
        y = np.round(_MIDDLE - _HALF_HEIGHT * np.clip(values / scale, -1, 1)).astype(int)
        stride = min(1 + len(times) // _MAX_POINT_COUNT, 4)
        return " ".join(map("{:g},{}".format, compute_x(times)[::stride], y[::stride], strict=True))

    arrivals = sorted(overlay.arrivals, key=lambda arrival: arrival[1])
    return {
        "recorded": format_points(overlay.recorded),
        "fitted": format_points(overlay.fitted),
        "scale": scale,
        "ticks": [(compute_x(tick), tick * 1e3) for tick in _compute_ticks(times[-1])],
        "arrivals": [(compute_x(time), name) for name, time in arrivals],
    }


def _build_profile_plot(profile: DistanceProfile, scale: float) -> dict[str, Any]:
    """SVG coordinates in decibels, on the beam's axis, which has `scale` units per mm."""
    low, high = _PROFILE_DECIBELS

    def compute_y(decibels: Any) -> Any:
        return np.round(_PROFILE_HEIGHT * (high - np.clip(decibels, low, high)) / (high - low), 1)

    def format_points(amplitudes: np.ndarray) -> str:
        y = compute_y(20 * np.log10(np.maximum(amplitudes, 1e-9)))
        return " ".join(map("{:.1f},{:g}".format, 1e3 * scale * profile.distances, y, strict=True))

    return {
        "echo": format_points(profile.amplitudes),
        "limit": format_points(profile.limits),
        "ticks": [(compute_y(tick), tick) for tick in range(low, high, 20)],
    }


def _build_beam_axis(result: Diagnosis) -> dict[str, Any] | None:
    """SVG units per mm, and ticks in mm. None if the result has nothing to draw on a beam."""
    locations = [
        *(result.inspected_range_mm or ()),
        *(defect.location_interval_mm[1] for defect in result.defects),
        *result.baseline_echoes_mm,
    ]
    edges = [location + _BEAM_MARGIN_MM for location in locations]
    if result.profile:
        edges.append(1e3 * result.profile.distances[-1])
    if not edges:
        return None
    length = max(edges)
    return {"scale": _WIDTH / length, "ticks": _compute_ticks(length)}


def _compute_ticks(stop: float) -> np.ndarray:
    """Round values from 0 to `stop`, in ten steps at most."""
    power = 10 ** np.floor(np.log10(stop / 10))
    step = power * next(factor for factor in (1, 2, 5, 10) if stop / (factor * power) <= 10)
    return np.arange(0, stop * 1.0001, step)
