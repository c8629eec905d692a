from dataclasses import replace

import numpy as np

from crackecho.waves.batch import is_tabulated, simulate_many
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

BRASS, DEPTHS = METALS["brass"].typical, (0.1, 0.5)


def test_batch_matches_direct_solves_in_the_same_order(misfit):
    soft, stiff = (Beam(replace(BRASS, youngs=youngs), 10e-3) for youngs in (90e9, 120e9))
    cases = [
        (soft, Slot(0.1, 0.5)),
        (soft, Slot(0.3, 0.7)),
        (stiff, Slot(0.9, 0.13)),
        (replace(stiff, length=0.5), Slot(0.3, 0.3)),
        (stiff, Slot(0.4, 0.45, face="bottom")),
    ]
    is_covered = [is_tabulated(*case, Setup(), DEPTHS) for case in cases]
    assert is_covered == [True, False, True, False, True]
    signals = simulate_many(*zip(*cases, strict=True), Setup(), DEPTHS)
    assert (signals.shape, signals.dtype) == ((5, 4000), np.float32)
    for signal, (beam, slot) in zip(signals, cases, strict=True):
        assert misfit(signal, simulate(beam, [slot])) < 0.001
