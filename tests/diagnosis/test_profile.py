"""The distance profile of a beam, whose echoes disperse."""

import numpy as np
import pytest

from crackecho.diagnosis.batch import diagnose
from tests.diagnosis.recordings import STEEL, simulate_recording


def test_compensated_echo_peaks_at_the_notch_with_its_reflection(one_core):
    result = diagnose(simulate_recording((700, 25)), STEEL)
    profile = result.profile
    peak = np.argmax(profile.amplitudes * (profile.distances > 0.2))
    assert profile.distances[peak] == pytest.approx(result.location_mm / 1e3, abs=0.006)
    assert profile.amplitudes[peak] == pytest.approx(result.defects[0].reflection, rel=0.1)
    assert profile.amplitudes[peak] > profile.limits[peak]
    is_quiet = (profile.distances > 0.2) & (profile.distances < 0.35)
    assert (profile.amplitudes < profile.limits)[is_quiet].all()
