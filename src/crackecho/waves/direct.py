"""The fast solver for one specimen: every mode, with each defect solved on its own mesh."""

from collections.abc import Sequence

import numpy as np

from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.base import Defect
from crackecho.waves.rig import Rig
from crackecho.waves.specimens import Setup, Specimen
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.wafers.link import Wafer

_FREQUENCY_BATCH_SIZE = 512


@limit_to_one_thread()
def simulate(
    beam: Specimen, slots: Sequence[Defect | Wafer] = (), setup: Setup | None = None
) -> np.ndarray:
    """The sensor's reading of `setup.quantity`, in SI units, for a unit source.

    That source is 1 N per metre of a beam's width, and 1 N or 1 N·m on a rod or tube. `slots` may
    hold any kind of `Defect`, and passive wafers. The result has shape (samples,), starts at t = 0
    and is limited to the burst's support.
    """
    setup = setup or Setup()
    rig, synthesis = Rig.from_setup(beam, slots, setup), Synthesis(setup)
    frequencies = synthesis.frequencies
    batches = np.array_split(frequencies, 1 + len(frequencies) // _FREQUENCY_BATCH_SIZE)
    responses = [
        rig.compute_response(batch, frequencies.real.max())
        for batch in track_progress(batches, "Simulating")
    ]
    signals = synthesis.compute_signals(np.concatenate(responses, axis=1))
    return signals[0] / beam.material.shear_modulus
