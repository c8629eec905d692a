"""A calibrated model, which gives a signal either an estimate with intervals, or a reason."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from crackecho.learning.card import ModelCard, read_card, read_weights
from crackecho.learning.prediction.calibration import INTERVAL_NAMES, TARGET_NAMES, Calibration
from crackecho.learning.prediction.descriptors import compute_descriptors
from crackecho.learning.prediction.onnx_runtime import load_graph
from crackecho.learning.prediction.resampling import UnsuitableRecordError, resample_for_model
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.signals.signal import Signal

_RECORDS_PER_BATCH = 127  # the most that `ModelCard.split_batches` keeps together
_FLAT_LINE = "the signal is a flat line; check the channel and the cables"


@dataclass(frozen=True)
class Prediction:
    """With a `reason` there is no estimate. The 95 % intervals need a model that has them."""

    location_mm: float | None = None
    location_interval_mm: tuple[float, float] | None = None
    depth_percent: float | None = None
    depth_interval_percent: tuple[float, float] | None = None
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class Predictor:
    """`estimate` maps raw signals to every output (rows,), and never abstains.

    `graph` is the network's ONNX graph, or None if its layers run in torch.
    """

    card: ModelCard
    calibration: Calibration
    graph: bytes | None
    estimate: Callable[[np.ndarray], dict[str, np.ndarray]]

    @classmethod
    def from_directory(
        cls, directory: Path, calibration: Calibration, graph: bytes | None
    ) -> Predictor:
        card, weights_sha256 = read_card(directory)
        if graph is None:
            from crackecho.learning.model import Model  # Late: it imports torch.

            return cls(card, calibration, None, Model.load(directory).predict)
        read_weights(directory, weights_sha256)
        run_graph = load_graph(graph)
        estimate = partial(card.apply_network, lambda inputs: run_graph(inputs)[0])
        return cls(card, calibration, graph, estimate)

    @property
    def has_intervals(self) -> bool:
        return self.calibration.interval_weights.keys() >= set(TARGET_NAMES)

    @limit_to_one_thread()
    def predict_rows(self, signals: np.ndarray) -> list[Prediction]:
        """Predict for raw `signals` (rows, samples), in any unit, sampled as in training."""
        batches = self.card.split_batches(signals)
        return [prediction for batch in batches for prediction in self._predict_batch(batch)]

    def predict_records(
        self, signals: Iterable[Signal], velocity: bool | None = None
    ) -> Iterator[Prediction]:
        """Resample each signal, and predict. With `velocity` omitted, each one's unit decides."""
        items = (self._resample_record(signal, velocity) for signal in signals)
        for batch in batched(items, _RECORDS_PER_BATCH, strict=False):
            rows = [item for item in batch if isinstance(item, np.ndarray)]
            predictions = iter(self.predict_rows(np.array(rows)) if rows else ())
            for item in batch:
                yield item if isinstance(item, Prediction) else next(predictions)

    def _resample_record(self, signal: Signal, velocity: bool | None) -> np.ndarray | Prediction:
        if np.ptp(signal.values) == 0:
            return Prediction(reason=_FLAT_LINE)
        setup = self.card.setup.build_setup()
        try:
            return resample_for_model(signal, setup, self.card.ideal, velocity)
        except UnsuitableRecordError as error:
            return Prediction(reason=f"the record does not suit the model: {error}")

    def _predict_batch(self, signals: np.ndarray) -> Iterator[Prediction]:
        estimates, descriptors = self.estimate(signals), compute_descriptors(signals, self.card)
        reasons = self.calibration.explain_abstentions(self.card, estimates, descriptors)
        flat_rows = np.flatnonzero(signals.min(axis=1) == signals.max(axis=1))
        reasons |= dict.fromkeys(flat_rows.tolist(), _FLAT_LINE)
        half_widths = self.calibration.compute_half_widths(self.card, estimates, descriptors)
        columns: dict[str, list[Any]] = {name: estimates[name].tolist() for name in TARGET_NAMES}
        for name, half_width in half_widths.items():
            lows, highs = np.maximum(estimates[name] - half_width, 0), estimates[name] + half_width
            columns[INTERVAL_NAMES[name]] = list(zip(lows.tolist(), highs.tolist(), strict=True))
        for index in range(len(signals)):
            if index in reasons:
                yield Prediction(reason=reasons[index])
            else:
                yield Prediction(**{name: values[index] for name, values in columns.items()})
