"""The files that `fit-classifier` writes: their content, and how existing ones are recognized."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from crackecho.learning.classifiers.fitting import Fit
from crackecho.learning.classifiers.labelled import LabelledRecords
from crackecho.learning.classifiers.stored import CLASSIFIER_FILENAME, is_classifier_file
from crackecho.reporting.confusion import draw_confusion
from crackecho.reporting.figures import save_figure
from crackecho.runtime.files import write_csv, write_json
from crackecho.runtime.outputs import PLOT, OutputKind, has_csv_header, has_json_keys

SCORES_FILENAME = "scores.json"
HELD_OUT_FILENAME = "held_out.csv"
CONFUSION_FILENAME = "confusion.png"
_HELD_OUT_COLUMNS = ("file", "label", "predicted", "probability")
_SCORES_KEYS = ("n_records", "n_duplicates", "balanced_accuracy", "n_folds", "features", "classes")


def list_classifier_outputs(directory: Path) -> list[tuple[Path, OutputKind]]:
    """Return each file that `fit-classifier` writes in `directory`, for `check_outputs`."""
    scores = directory / SCORES_FILENAME

    def has_scores(_: Path) -> bool:
        return scores.is_file() and has_json_keys(scores, _SCORES_KEYS)

    # Another program could write the same CSV header, so our scores must be beside the table.
    def is_held_out_table(path: Path) -> bool:
        return has_csv_header(path, _HELD_OUT_COLUMNS) and has_scores(path)

    # The plots of version 0.1.0 lack PLOT's marker, and its scores lack the interval.
    def is_confusion_plot(path: Path) -> bool:
        return PLOT.recognize(path) or (
            has_scores(path)
            and not has_json_keys(scores, ["balanced_accuracy_interval"])
            and b"tEXtSoftware\0Matplotlib" in path.read_bytes()
        )

    recognizers = {
        CLASSIFIER_FILENAME: is_classifier_file,
        SCORES_FILENAME: has_scores,
        HELD_OUT_FILENAME: is_held_out_table,
        CONFUSION_FILENAME: is_confusion_plot,
    }
    return [
        (directory / filename, OutputKind("an output of fit-classifier", recognize))
        for filename, recognize in recognizers.items()
    ]


def write_scores(data: LabelledRecords, fit: Fit, directory: Path) -> dict[str, Any]:
    """Write scores.json, held_out.csv and confusion.png. Return the content of scores.json."""
    labels = np.unique(data.labels).tolist()
    counts = confusion_matrix(data.labels, fit.predicted, labels=labels)
    refusals = sorted(zip(data.files, fit.novelty_reasons, strict=True), key=lambda pair: pair[0])
    summary = {
        "n_records": len(data.files) + len(data.duplicates),
        "n_duplicates": len(data.duplicates),
        "balanced_accuracy": fit.balanced_accuracy,
        "balanced_accuracy_interval": list(fit.balanced_accuracy_interval),
        "confounded": fit.confounding is not None,
        "warnings": _list_warnings(data, fit),
        "n_used": len(data.files),
        "n_groups": len(set(data.groups)),
        "n_folds": fit.fold_count,
        "features": fit.features,
        "classes": {
            label: {"n_records": int(row.sum()), "recall": row[index] / row.sum()}
            for index, (label, row) in enumerate(zip(labels, counts, strict=True))
        },
        "duplicates": [{"file": file, "same_as": original} for file, original in data.duplicates],
        "refused": [{"file": file, "reason": reason} for file, reason in refusals if reason],
    }
    write_json(directory / SCORES_FILENAME, summary)
    columns = (data.files, data.labels, fit.predicted, fit.probabilities)
    held_out = pd.DataFrame(dict(zip(_HELD_OUT_COLUMNS, columns, strict=True)))
    write_csv(directory / HELD_OUT_FILENAME, held_out)
    size_inches = min(4 + 0.35 * len(labels), 20)
    figure = Figure(figsize=(size_inches, size_inches), layout="constrained")
    title = "Held-out groups: balanced accuracy {:.2f} ({:.2f} to {:.2f})".format(
        fit.balanced_accuracy, *fit.balanced_accuracy_interval
    )
    if fit.confounding:
        title += "\nThe labels are confounded with the order of the groups"
    draw_confusion(figure.subplots(), counts, labels, title)
    save_figure(figure, directory / CONFUSION_FILENAME)
    return summary


def _list_warnings(data: LabelledRecords, fit: Fit) -> list[str]:
    """Return the reasons why the score may overstate the classifier's accuracy."""
    warnings = [fit.confounding] if fit.confounding else []
    chance = 1 / len(set(data.labels))
    if fit.balanced_accuracy_interval[0] <= chance:
        warnings.append(
            f"the score is not significantly above chance ({chance:.2f}); record more groups"
        )
    if len(set(data.groups)) == len(data.groups):
        warnings.append(
            "the recordings are taken as independent; if some are repeated shots, give them one "
            "`group`, or the score is too high"
        )
    return warnings
