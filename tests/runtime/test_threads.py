"""Threads that share a busy core are many times slower than one, so library calls use one."""

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from crackecho.diagnosis.inference.network import SHIPPED_MODEL
from crackecho.learning.model import Model
from crackecho.waves import direct, dispersion
from crackecho.waves.hobm import harmonic
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Slot
from crackecho.waves.strip.solver import StripSolver
from crackecho.waves.strip.specimen import Damage, Strip

BEAM = Beam(METALS["steel"].typical, 8e-3)
CALLS = {
    "direct": lambda: direct.simulate(BEAM, [Slot(0.4, 0.3)]),
    "harmonic": lambda: harmonic.simulate(BEAM, [Slot(0.4, 0.3)]),
    "dispersion": lambda: dispersion.propagating_waves(BEAM, [60e3]),
    "strip": lambda: StripSolver(Strip(), 1e-4).strain([Damage("oval")], np.zeros(1)),
}


def get_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.parametrize("name", CALLS)
def test_solvers_use_one_thread_and_restore_the_limit(name, monkeypatch):
    thread_counts, invert = set(), np.linalg.inv

    def record_thread_counts(*arguments):
        thread_counts.update(get_thread_counts())
        return invert(*arguments)

    monkeypatch.setattr(np.linalg, "inv", record_thread_counts)
    with threadpool_limits(2):
        CALLS[name]()
        assert get_thread_counts() == {2}
    assert thread_counts == {1}


def test_a_network_predicts_on_one_thread():
    model, thread_counts = Model.load(SHIPPED_MODEL), []
    model.network.register_forward_hook(lambda *_: thread_counts.append(torch.get_num_threads()))
    with threadpool_limits(2):
        model.predict(np.random.default_rng(0).normal(size=model.card.setup.samples))
        assert torch.get_num_threads() == 2
    assert thread_counts == [1]
