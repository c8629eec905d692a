"""`crackecho fit-classifier` and `crackecho classify`: classifiers of the user's recordings."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from crackecho.cli.inspect import ChannelName, SampleRate, TimeUnit
from crackecho.cli.options import Force, Json
from crackecho.runtime.errors import InputError
from crackecho.runtime.outputs import check_outputs

if TYPE_CHECKING:
    from crackecho.learning.classifiers.stored import StoredClassifier
    from crackecho.signals.readers import Reading


def fit_classifier(
    manifest: Annotated[
        Path, Argument(help="A table with columns file, label and, ideally, group.")
    ],
    out: Annotated[Path, Option(help="The directory for the classifier and its scores.")],
    window_ms: Annotated[
        str | None, Option(help="START:END, the times to read. Default: all that are shared.")
    ] = None,
    channel: ChannelName = None,
    sample_rate_hz: SampleRate = None,
    time_unit: TimeUnit = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Train on labelled recordings, and score the result on held-out groups."""
    from crackecho.learning.classifiers.fitting import fit_labelled
    from crackecho.learning.classifiers.labelled import read_labelled
    from crackecho.learning.classifiers.stored import save_classifier
    from crackecho.reporting.classifier_scores import list_classifier_outputs, write_scores
    from crackecho.signals.manifest import read_manifest
    from crackecho.signals.readers import Reading

    interval = _parse_interval(window_ms) if window_ms else None
    inputs = [manifest, *(row.file for row in read_manifest(manifest))]
    check_outputs(*list_classifier_outputs(out), force=force, inputs=inputs)
    data = read_labelled(manifest, Reading(channel, sample_rate_hz, time_unit), interval)
    fit = fit_labelled(data)
    save_classifier(fit.classifier, out)
    summary = write_scores(data, fit, out)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print(f"{_format_summary(summary)}\nwrote {out}")
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)


def classify(
    files: Annotated[list[Path], Argument(help="Recordings, in any format that inspect reads.")],
    model: Annotated[str, Option(help="The --out directory of fit-classifier, or an MLflow URI.")],
    channel: Annotated[
        str | None, Option(help="A name, or a number from 1. Default: as in training.")
    ] = None,
    sample_rate_hz: SampleRate = None,
    time_unit: TimeUnit = None,
    as_json: Json = False,
) -> None:
    """Label recordings with a trained classifier. One unlike the training set gets no label."""
    from crackecho.learning.classifiers.stored import load_classifier
    from crackecho.pipeline.model_directories import resolve_model_directory
    from crackecho.runtime.progress import track_progress
    from crackecho.signals.readers import Reading

    classifier = load_classifier(resolve_model_directory(model))
    reading = Reading(channel, sample_rate_hz, time_unit)
    results = [
        _classify_file(classifier, file, reading) for file in track_progress(files, "Classifying")
    ]
    if as_json:
        print(json.dumps(results, indent=2))
    for result in results:
        if "error" in result:
            print("error: {error}".format(**result), file=sys.stderr)
        elif not as_json:
            answer = "no label: {reason}" if result["reason"] else "{label} ({probability:.0%})"
            print(f"{result['file']}: {answer.format(**result)}")
    if any("error" in result for result in results):
        raise Exit(2)


def _classify_file(classifier: StoredClassifier, file: Path, reading: Reading) -> dict[str, Any]:
    result = {"file": str(file), "label": None, "probability": None, "reason": None}
    try:
        records = classifier.window.read_record(file, reading)[None]
    except (InputError, OSError) as error:
        return result | {"reason": str(error), "error": str(error)}
    if reason := classifier.explain_novelty(records)[0]:
        return result | {"reason": f"unlike the training set: {reason}"}
    (label,), (probability,) = classifier.classify(records)
    return result | {"label": str(label), "probability": probability}


def _format_summary(summary: dict[str, Any]) -> str:
    lower, upper = summary["balanced_accuracy_interval"]
    return "\n".join(
        [
            f"recordings         {summary['n_records']}, less {summary['n_duplicates']} duplicates",
            f"features           {summary['features']}",
            f"balanced accuracy  {summary['balanced_accuracy']:.3f} over {summary['n_folds']} "
            "grouped folds",
            *(
                f"  {label}: {scores['recall']:.0%} of {scores['n_records']} correct"
                for label, scores in summary["classes"].items()
            ),
            f"95 % interval      {lower:.2f} to {upper:.2f}, from {summary['n_groups']} groups",
            f"refused            {len(summary['refused'])} of {summary['n_used']} held-out "
            "recordings, as unlike the training set",
        ]
    )


def _parse_interval(text: str) -> tuple[float, float]:
    """Convert "START:END" in ms to seconds."""
    try:
        start, stop = map(float, text.split(":"))
    except ValueError:
        start = stop = math.nan
    if not -1e15 < start < stop < 1e15:
        raise InputError(f"--window-ms {text!r} is not START:END in order, such as 0.16:0.28")
    return start / 1e3, stop / 1e3
