"""A trained classifier, and its skops file. docs/classifying.md describes the format."""

import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.feature_selection import f_classif
from sklearn.pipeline import Pipeline

from crackecho.learning.classifiers.novelty import NoveltyDetector, explain_feature_novelty
from crackecho.learning.classifiers.relief import ReliefF
from crackecho.learning.classifiers.svm import to_class_scores
from crackecho.learning.classifiers.window import Window
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write, require_format
from crackecho.signals import features

FORMAT_VERSION = 2  # Version 1 has no "novelty" key.
CLASSIFIER_FILENAME = "classifier.skops"
# skops trusts scikit-learn's estimators and plain data, and refuses any other type but these.
# Stored files hold these classes' import paths and attribute names, so neither may change.
_TRUSTED_CLASSES = [
    ReliefF,
    features.Amplitude,
    features.IntactCorrelation,
    features.MeyerTransform,
    features.PhaseFreeComponents,
    features.RootMeanSquare,
    features.SpectralAmplitude,
    features.WaveletCoefficients,
]
_TRUSTED_NAMES = [f"{item.__module__}.{item.__name__}" for item in [*_TRUSTED_CLASSES, f_classif]]


@dataclass(frozen=True, eq=False)
class StoredClassifier:
    """`model` takes the records that `window` extracts. `temperature` calibrates its scores."""

    model: Pipeline
    temperature: float
    window: Window
    novelty_detector: NoveltyDetector | None

    def classify(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each record's most probable label, and its probability under equal class priors.

        They are meaningful only for records that `explain_novelty` does not refuse.
        """
        scores = to_class_scores(self.model.decision_function(records))
        probabilities = softmax(scores / self.temperature, axis=1)
        return self.model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    def explain_novelty(self, records: np.ndarray) -> list[str | None]:
        """For each record, the reason why it is unlike the training set, or None."""
        feature_reasons = explain_feature_novelty(self.model, records)
        if self.novelty_detector is None:
            return feature_reasons
        record_reasons = self.novelty_detector.explain_novelty(records)
        return [a or b for a, b in zip(record_reasons, feature_reasons, strict=True)]


def save_classifier(classifier: StoredClassifier, directory: Path) -> None:
    import skops.io  # Deferred: it imports all of scikit-learn, and with it torch.

    detector = classifier.novelty_detector
    content = {
        "format_version": FORMAT_VERSION,
        "model": classifier.model,
        "temperature": classifier.temperature,
        "window": asdict(classifier.window),
        "novelty": detector and asdict(detector),
    }
    with atomic_write(directory / CLASSIFIER_FILENAME) as temp_path:
        skops.io.dump(content, temp_path, compression=zipfile.ZIP_DEFLATED)


def load_classifier(path: Path) -> StoredClassifier:
    """Load a classifier of any format version. `path` is its file, or the directory holding it."""
    file = path if path.is_file() else path / CLASSIFIER_FILENAME
    if not file.is_file():
        raise InputError(
            f"{path} holds no {CLASSIFIER_FILENAME}; give the --out directory of fit-classifier"
        )
    import skops.io

    try:
        content = skops.io.load(file, trusted=_TRUSTED_NAMES)
        if content["format_version"] == 1:
            content |= {"format_version": 2, "novelty": None}
        require_format(file, content["format_version"], FORMAT_VERSION)
        detector = content["novelty"] and NoveltyDetector(**content["novelty"])
        window = Window(**content["window"])
        return StoredClassifier(content["model"], content["temperature"], window, detector)
    except InputError, PermissionError:
        raise
    except Exception as error:  # For a damaged file, zipfile, json and skops raise many types.
        cause = " ".join(str(error).split())[:160]
        raise InputError(
            f"{file} is damaged or not a crackecho classifier ({cause}); run fit-classifier again"
        ) from error


def is_classifier_file(path: Path) -> bool:
    """Whether `path` loads as a classifier."""
    try:
        load_classifier(path)
    except InputError:
        return False
    return True
