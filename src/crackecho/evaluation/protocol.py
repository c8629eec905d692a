"""The beam paper's protocol: crop, scale and resample a recording, then apply the network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crackecho.learning.model import Model
from crackecho.signals.signal import Signal


def apply_paper_protocol(model: Model, signals: Sequence[Signal]) -> pd.DataFrame:
    """The trigger is taken to be the burst's start, at t = 0. There are no checks and no fit."""
    times = model.card.setup.build_setup().times
    rows = [
        np.interp(times, signal.times, signal.values - np.median(signal.values), 0, 0)
        for signal in signals
    ]
    return pd.DataFrame(model.predict(np.array(rows)))
