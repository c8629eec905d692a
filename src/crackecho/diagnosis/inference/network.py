"""The network's estimate, which seeds the search. An exported graph runs without torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.learning.prediction.onnx_runtime import load_graph
from crackecho.runtime.files import PACKAGE_DIRECTORY
from crackecho.signals.conditioning import resample_signal

if TYPE_CHECKING:
    from crackecho.learning.card import ModelCard

SHIPPED_MODEL = PACKAGE_DIRECTORY / "data" / "field"
SHIPPED_GRAPH = SHIPPED_MODEL / "network.onnx"
_SENSOR_TOLERANCE_MM = 3


@dataclass(frozen=True)
class NetworkEstimate:
    """`location` is in metres, and `depth` is a fraction of the thickness."""

    crack_probability: float
    location: float
    depth: float

    @property
    def detects_crack(self) -> bool:
        return self.crack_probability > 0.5


@dataclass(frozen=True, eq=False)
class FieldNetwork:
    """`predict` maps raw signals (cases, samples) to the `card`'s named outputs."""

    card: ModelCard
    predict: Callable[[np.ndarray], dict[str, np.ndarray]]

    def estimate_damage(self, record: PreparedRecord) -> NetworkEstimate | None:
        """None if the burst or the sensor is not the one that the network was trained for.

        It takes one record, since a batch's rounding would depend on the other records.
        """
        setup = self.card.setup.build_setup()
        sensor_error_mm = abs(record.stated.sensor_mm - self.card.setup.sensor_mm)
        if record.stated.burst != setup.burst or sensor_error_mm > _SENSOR_TOLERANCE_MM:
            return None
        # The direct pulse goes about where it was in training, after any pre-trigger.
        times = setup.times - (0.7 if self.card.ideal else 1.7) * setup.burst.duration
        signals = resample_signal(record.signal, setup.burst, times)[None].astype(np.float32)
        outputs = {name: values.item() for name, values in self.predict(signals).items()}
        probability = min(max(outputs.get("cracked", 1), 0), 1)
        return NetworkEstimate(
            probability, outputs["location_mm"] / 1e3, outputs["depth_percent"] / 100
        )


def load_network(directory: Path | str | None = None) -> FieldNetwork:
    """The shipped network, or the one in a model `directory`."""
    if directory is None:
        return _load_shipped_network()
    from crackecho.learning.model import Model  # Late: it imports torch.

    model = Model.load(directory)
    return FieldNetwork(model.card, model.predict)


@lru_cache(maxsize=1)
def _load_shipped_network() -> FieldNetwork:
    from crackecho.learning.card import read_card  # Late: workers need no pydantic.

    card, _ = read_card(SHIPPED_MODEL)
    run_graph = load_graph(SHIPPED_GRAPH.read_bytes())
    return FieldNetwork(card, partial(card.apply_network, lambda inputs: run_graph(inputs)[0]))
