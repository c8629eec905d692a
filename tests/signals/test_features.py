import numpy as np
import pytest

from crackecho.signals.features import (
    PhaseFreeComponents,
    WaveletCoefficients,
    build_paper_features,
    compute_meyer_coefficients,
)

INDICES = np.arange(120)


def build_packet(delay=0.0):
    return np.exp(-(((INDICES - 60 - delay) / 20) ** 2)) * np.sin(0.2 * np.pi * (INDICES - delay))


def test_physics_features_of_sines():
    sine = np.sin(2 * np.pi * INDICES / 12)
    records = np.array([3 * sine, -2 * sine, 0 * sine])
    union = build_paper_features(sine, wavelet_count=0).fit(records)
    assert union.get_feature_names_out().tolist() == ["Amp", "Frq", "Cor", "RMS"]
    expected = [[3, 3, 1, 3 / 2**0.5], [2, 2, -1, 2**0.5], [0, 0, 0, 0]]
    assert union.transform(records) == pytest.approx(np.array(expected))


@pytest.mark.filterwarnings("error")
def test_meyer_transform_preserves_energy_and_maps_a_period_of_10_to_level_3():
    energies = compute_meyer_coefficients(build_packet()[None])[0] ** 2
    assert energies.sum() == pytest.approx(np.sum(build_packet() ** 2), rel=0.02)
    assert energies[16:32].sum() > 0.8 * energies.sum()


def test_wavelet_features_keep_the_sign_and_ignore_the_common_component():
    labels = np.repeat(["up", "down"], 20)
    noise = np.random.default_rng(0).normal(0, 0.1, (40, 120))
    records = np.where(labels == "up", 1, -1)[:, None] * build_packet() + noise
    features = (
        WaveletCoefficients(6).fit(records + 10 * build_packet(-40), labels).transform(records)
    )
    assert (features[:20].mean(axis=0) * features[20:].mean(axis=0) < 0).all()


def test_phase_free_components_measure_amplitude_at_any_delay():
    sizes, delays = np.random.default_rng(0).uniform([1, -5], [3, 5], (50, 2)).T
    records = np.array(
        [size * build_packet(delay) for size, delay in zip(sizes, delays, strict=True)]
    )
    per_size = PhaseFreeComponents(3).fit_transform(records)[:, 0] / sizes
    assert np.ptp(per_size) < 0.05 * per_size.mean()
