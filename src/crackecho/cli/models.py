"""`crackecho predict` and `export`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from crackecho.cli.inspect import ChannelName, SampleRate, TimeUnit
from crackecho.cli.options import Force, Json
from crackecho.runtime.errors import InputError
from crackecho.runtime.startup import skip_final_collection

if TYPE_CHECKING:
    from crackecho.signals.signal import Signal

_MODEL_HELP = "A model directory, or an MLflow URI such as models:/crackecho-quick-noisy@champion."


def predict(
    files: Annotated[list[Path], Argument(help="Recordings, in any format that inspect reads.")],
    model: Annotated[str, Option(help=_MODEL_HELP)],
    channel: ChannelName = None,
    sample_rate_hz: SampleRate = None,
    time_unit: TimeUnit = None,
    quantity: Annotated[
        Literal["displacement", "velocity"] | None, Option(help="Left out: the unit decides.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimate a crack with a network alone. A signal unlike its training set gets no estimate."""
    from crackecho.learning.prediction.predictor import Prediction
    from crackecho.pipeline.prediction import load_predictor
    from crackecho.runtime.progress import track_progress
    from crackecho.signals.readers import Reading

    predictor, reading = load_predictor(model), Reading(channel, sample_rate_hz, time_unit)
    if "torch" not in sys.modules:
        skip_final_collection()
    errors: dict[int, str] = {}

    def read_signals() -> Iterator[Signal]:
        for index, file in enumerate(track_progress(files, "Predicting")):
            try:
                yield reading.read_signal(file)
            except (InputError, OSError) as error:
                errors[index] = str(error)

    velocity = None if quantity is None else quantity == "velocity"
    predictions = list(predictor.predict_records(read_signals(), velocity))
    for index, message in errors.items():
        predictions.insert(index, Prediction(reason=message))
    entries = [
        {"file": str(file), **vars(prediction)}
        for file, prediction in zip(files, predictions, strict=True)
    ]
    if as_json:
        print(json.dumps(entries, indent=2))
    for index, entry in enumerate(entries):
        if index in errors:
            print(f"error: {errors[index]}", file=sys.stderr)
        elif not as_json:
            print(_format_entry(entry))
    if not predictor.has_intervals:
        print(
            "warning: the model gives no intervals: it was saved by an earlier release, or had "
            "too few validation signals; train it again",
            file=sys.stderr,
        )
    if errors:
        raise Exit(2)


def export(
    model: Annotated[str, Argument(help=_MODEL_HELP)],
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    force: Force = False,
) -> None:
    """Write one ONNX graph from raw float32 signals to location_mm and depth_percent."""
    from crackecho.pipeline import prediction

    prediction.export(model, out, force)
    print(f"Wrote {out}. Unlike predict, it gives an estimate for any signal, and no intervals.")


def _format_entry(entry: dict[str, Any]) -> str:
    if entry["reason"]:
        return f"{entry['file']}: no estimate: {entry['reason']}"
    location = _format_estimate(entry["location_mm"], "mm", entry["location_interval_mm"])
    depth = _format_estimate(entry["depth_percent"], "% deep", entry["depth_interval_percent"])
    return f"{entry['file']}: {depth} at {location}"


def _format_estimate(value: float, unit: str, interval: tuple[float, float] | None) -> str:
    suffix = f" (95 %: {interval[0]:.1f} to {interval[1]:.1f})" if interval else ""
    return f"{value:.1f} {unit}{suffix}"
