"""The strip paper's features and ours, as scikit-learn transformers of (records, samples).

Stored classifiers hold these classes' import paths and attribute names, so neither may change.
"""

import math
from typing import Self

import numpy as np
import pywt
from scipy import linalg
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import FeatureUnion

MEYER_LEVELS = 5
# Principal components are fitted on at most this many records, as the cost is cubic in them.
MAX_COMPONENT_RECORDS = 400


class RecordFeature(TransformerMixin, BaseEstimator):
    """A stateless transformer that computes one number per record."""

    name: str

    def compute_values(self, records: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, records: np.ndarray, labels: np.ndarray | None = None) -> Self:
        self.n_features_in_ = records.shape[1]
        return self

    def transform(self, records: np.ndarray) -> np.ndarray:
        return self.compute_values(np.asarray(records, float))[:, None]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([self.name], object)


class Amplitude(RecordFeature):
    name = "Amp"

    def compute_values(self, records: np.ndarray) -> np.ndarray:
        return np.abs(records).max(axis=1)


class RootMeanSquare(RecordFeature):
    name = "RMS"

    def compute_values(self, records: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(records**2, axis=1))


class IntactCorrelation(RecordFeature):
    """Pearson's coefficient with the `intact` record; 0 where either is constant."""

    name = "Cor"

    def __init__(self, intact: np.ndarray) -> None:
        self.intact = intact

    def compute_values(self, records: np.ndarray) -> np.ndarray:
        centred = records - records.mean(axis=1, keepdims=True)
        intact = self.intact - self.intact.mean()
        norms = np.linalg.norm(centred, axis=1) * np.linalg.norm(intact)
        return np.divide(centred @ intact, norms, out=np.zeros(len(records)), where=norms > 0)


class SpectralAmplitude(RecordFeature):
    """The spectrum's peak, scaled so that a steady sine reads its amplitude."""

    name = "Frq"

    def compute_values(self, records: np.ndarray) -> np.ndarray:
        sample_count = records.shape[1]
        return 2 / sample_count * np.abs(np.fft.rfft(records, 4 * sample_count)).max(axis=1)


def compute_meyer_coefficients(records: np.ndarray) -> np.ndarray:
    """The five-level discrete Meyer transform: A5, then D5 to D1, along the last axis.

    Records are padded with zeros to a multiple of 32 samples and taken as periodic, which keeps the
    transform orthogonal at any length. `pywt.wavedec` would warn about short records.
    """
    padding = -records.shape[1] % 2**MEYER_LEVELS
    approximation = np.pad(np.asarray(records, float), [(0, 0), (0, padding)])
    details: list[np.ndarray] = []
    for _ in range(MEYER_LEVELS):
        approximation, detail = pywt.dwt(approximation, "dmey", "periodization")
        details.insert(0, detail)
    return np.hstack([approximation, *details])


class MeyerTransform(TransformerMixin, BaseEstimator):
    """Every signed Meyer coefficient."""

    def fit(self, records: np.ndarray, labels: np.ndarray | None = None) -> Self:
        self.n_features_in_ = records.shape[1]
        return self

    def transform(self, records: np.ndarray) -> np.ndarray:
        return compute_meyer_coefficients(records)


class WaveletCoefficients(TransformerMixin, BaseEstimator):
    """W_1 to W_`count`: the signed Meyer coefficients whose class means vary most."""

    def __init__(self, count: int = 6) -> None:
        self.count = count

    def fit(self, records: np.ndarray, labels: np.ndarray) -> Self:
        means = np.array([records[labels == label].mean(axis=0) for label in np.unique(labels)])
        variances = compute_meyer_coefficients(means).var(axis=0)
        self.chosen_ = np.argsort(-variances, kind="stable")[: self.count]
        return self

    def transform(self, records: np.ndarray) -> np.ndarray:
        return compute_meyer_coefficients(records)[:, self.chosen_]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([f"W_{rank + 1}" for rank in range(len(self.chosen_))], object)


class PhaseFreeComponents(TransformerMixin, BaseEstimator):
    """Scores on the first `count` complex principal components in `band` (cycles per sample).

    The phase of the first score is subtracted from all of them, which leaves 2 `count` - 1 real
    features. A small delay changes these little, but can reverse the sign of a wavelet coefficient.
    """

    def __init__(self, count: int = 4, band: tuple[float, float] = (0.0, 0.5)) -> None:
        self.count = count
        self.band = band

    def fit(self, records: np.ndarray, labels: np.ndarray | None = None) -> Self:
        # scikit-learn's PCA and randomized_svd reject complex input.
        spectra = self._compute_spectra(records[:: math.ceil(len(records) / MAX_COMPONENT_RECORDS)])
        largest = max(len(spectra) - self.count, 0), len(spectra) - 1
        left_vectors = linalg.eigh(spectra @ spectra.conj().T, subset_by_index=largest)[1][:, ::-1]
        self.components_ = np.linalg.qr(spectra.conj().T @ left_vectors)[0]
        return self

    def transform(self, records: np.ndarray) -> np.ndarray:
        scores = self._compute_spectra(records) @ self.components_
        rotated = scores * np.exp(-1j * np.angle(scores[:, :1]))
        return np.hstack([rotated.real, rotated.imag[:, 1:]])

    def _compute_spectra(self, records: np.ndarray) -> np.ndarray:
        frequencies = np.fft.rfftfreq(records.shape[1])
        in_band = (frequencies > self.band[0]) & (frequencies <= self.band[1])
        return np.fft.rfft(records, norm="ortho")[:, in_band]


def build_paper_features(intact: np.ndarray, wavelet_count: int) -> FeatureUnion:
    """Return Amp, Frq, Cor and RMS, then `wavelet_count` wavelet coefficients (0 for none)."""
    physics = [Amplitude(), SpectralAmplitude(), IntactCorrelation(intact), RootMeanSquare()]
    transformers: list[tuple[str, BaseEstimator]] = [(feature.name, feature) for feature in physics]
    if wavelet_count:
        transformers.append(("W", WaveletCoefficients(wavelet_count)))
    return FeatureUnion(transformers, verbose_feature_names_out=False)
