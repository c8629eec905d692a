import json
import zipfile
from fractions import Fraction

import numpy as np
import pytest
import skops.io

from crackecho.learning.classifiers.relief import ReliefF
from crackecho.learning.classifiers.stored import load_classifier
from crackecho.runtime.errors import InputError
from crackecho.signals import features
from crackecho.signals.readers import Reading


def test_version_1_gives_its_recorded_answers(shared):
    directory = shared / "released/0.1.0"
    classifier = load_classifier(directory / "classifier")
    for expected in json.loads((directory / "expected.json").read_text())["classified"]:
        records = classifier.window.read_record(directory / expected["file"], Reading())[None]
        (label,), (probability,) = classifier.classify(records)
        assert (label, probability) == (expected["label"], pytest.approx(expected["probability"]))
        assert classifier.explain_novelty(records) == [None]


def test_stored_classes_keep_the_paths_and_attributes_of_version_1(echo):
    records, labels = np.outer(np.arange(4), echo), np.arange(4) % 2
    expected = {
        features.IntactCorrelation(echo): {"intact", "n_features_in_"},
        features.WaveletCoefficients(): {"count", "chosen_"},
        features.PhaseFreeComponents(): {"count", "band", "components_"},
        ReliefF(): {"keep", "neighbours", "weights_", "n_features_in_"},
    }
    for transformer, attributes in expected.items():
        assert vars(transformer.fit(records, labels)).keys() == attributes
    assert {type(transformer).__module__ for transformer in expected} == {
        "crackecho.signals.features",
        "crackecho.learning.classifiers.relief",
    }


def test_unknown_versions_untrusted_types_and_damaged_files_are_refused(tmp_path):
    path = tmp_path / "classifier.skops"
    skops.io.dump({"format_version": 3}, path)
    with pytest.raises(InputError, match="format version 3"):
        load_classifier(tmp_path)
    skops.io.dump({"format_version": 1, "model": Fraction}, path)
    with pytest.raises(InputError, match="Untrusted"):
        load_classifier(tmp_path)
    zipfile.ZipFile(path, "w").close()
    with pytest.raises(InputError, match="damaged"):
        load_classifier(tmp_path)
