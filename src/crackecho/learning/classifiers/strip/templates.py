"""Nearest-template classifiers: one given the clean templates, and one that estimates them.

In white noise, with equally likely classes, the nearest clean template is the Bayes classifier.
`decision_function` gives log-likelihoods (records, classes), up to a constant for each record.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.fft import dct
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin


class LikelihoodClassifier(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray

    def decision_function(self, records: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, records: np.ndarray) -> np.ndarray:
        return self.classes_[self.decision_function(records).argmax(axis=1)]


def _compute_log_likelihoods(
    records: np.ndarray, templates: np.ndarray, variance: float
) -> np.ndarray:
    return (records @ templates.T - np.sum(templates**2, axis=1) / 2) / variance


class Ceiling(LikelihoodClassifier):
    """The Bayes classifier. Fit it on the clean records; a class may have several."""

    def __init__(self, deviation: float) -> None:
        self.deviation = deviation

    def fit(self, clean: np.ndarray, labels: np.ndarray) -> Self:
        self.classes_ = np.unique(labels)
        self.templates_ = [clean[labels == label] for label in self.classes_]
        return self

    def decision_function(self, records: np.ndarray) -> np.ndarray:
        columns = []
        for templates in self.templates_:
            log_likelihoods = _compute_log_likelihoods(records, templates, self.deviation**2)
            columns.append(logsumexp(log_likelihoods, axis=1, b=1 / len(templates)))
        return np.column_stack(columns)


class SmoothTemplates(LikelihoodClassifier):
    """Templates are the class means of noisy records, denoised by a Gaussian process.

    The prior is that classes differ by a wave packet within `band` (cycles per sample), and that
    classes near each other in `coordinates` (label: numbers) have similar echoes. Without
    coordinates the classes are independent. The hyperparameters maximise the marginal likelihood.
    """

    def __init__(
        self, band: tuple[float, float], coordinates: Mapping[str, Sequence[float]] | None = None
    ) -> None:
        self.band = band
        self.coordinates = coordinates

    def fit(self, records: np.ndarray, labels: np.ndarray) -> Self:
        self.classes_, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        means = np.array([records[classes == index].mean(axis=0) for index in range(len(counts))])
        degrees_of_freedom = max(len(records) - len(counts), 1) * records.shape[1]
        min_variance = 1e-12 * np.mean(records**2)
        self.variance_ = float(
            max(np.sum((records - means[classes]) ** 2) / degrees_of_freedom, min_variance)
        )
        grand_mean = records.mean(axis=0)
        standard_errors = np.sqrt(self.variance_ / counts)[:, None]
        positions = None
        if self.coordinates is not None:
            positions = np.array([self.coordinates[label] for label in self.classes_], float)
        prior = _PacketPrior((means - grand_mean) / standard_errors, counts, self.band, positions)
        self.templates_ = grand_mean + standard_errors * prior.compute_posterior_mean()
        return self

    def decision_function(self, records: np.ndarray) -> np.ndarray:
        return _compute_log_likelihoods(records, self.templates_, self.variance_)


class _PacketPrior:
    """A separable covariance (classes × time) for `contrasts` with noise of variance 1.

    Its hyperparameters are the packet's log amplitude, centre, log length, frequency, chirp and log
    coherence time, then the log correlation length along each coordinate.
    """

    def __init__(
        self,
        contrasts: np.ndarray,
        counts: np.ndarray,
        band: tuple[float, float],
        positions: np.ndarray | None,
    ) -> None:
        sample_count = contrasts.shape[1]
        self.times = (np.arange(sample_count) + 0.5) / sample_count
        self.cycles = np.multiply(band, sample_count)
        low, high = np.round(2 * self.cycles).astype(int)
        self.dct_basis = dct(np.eye(sample_count), norm="ortho", axis=0)[low : high + 1]
        self.observed = contrasts @ self.dct_basis.T
        self.centring = np.sqrt(counts / counts.mean())[:, None] * (
            np.eye(len(counts)) - counts / counts.sum()
        )
        self.positions = None if positions is None else positions / np.ptp(positions, axis=0).max()

    def compute_posterior_mean(self) -> np.ndarray:
        coordinate_count = 0 if self.positions is None else self.positions.shape[1]
        log_amplitude = np.log(np.mean(self.observed**2)) / 2
        peak_fraction = (self.observed**2).sum(axis=0).argmax() / self.observed.shape[1]
        frequency = np.interp(peak_fraction, [0, 1], self.cycles)
        start = [log_amplitude, 0.5, -1.5, frequency, 0, -2, *[0] * coordinate_count]
        bounds = [
            (-4, log_amplitude + 5),
            (0, 1),
            (-4, 1),
            self.cycles,
            (-50, 50),
            (-4, 1),
            *[(-3, 2)] * coordinate_count,
        ]
        best = minimize(self._compute_loss, start, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
        class_basis, time_basis, variances = self._decompose_covariance(best)
        coefficients = class_basis.T @ self.observed @ time_basis * variances / (1 + variances)
        return class_basis @ coefficients @ time_basis.T @ self.dct_basis

    def _compute_loss(self, hyperparameters: np.ndarray) -> float:
        """The negative log marginal likelihood, up to a constant."""
        class_basis, time_basis, variances = self._decompose_covariance(hyperparameters)
        squares = (class_basis.T @ self.observed @ time_basis) ** 2
        return np.sum(np.log1p(variances) + squares / (1 + variances)) / 2

    def _decompose_covariance(
        self, hyperparameters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvectors over classes and over time, and the prior variance of each pair."""
        log_amplitude, centre, length, frequency, chirp, coherence = hyperparameters[:6]
        lag = self.times - centre
        phase = 2 * np.pi * frequency * lag + chirp * lag**2
        packet = np.exp(log_amplitude - (lag / np.exp(length)) ** 2 / 2 + 1j * phase)
        correlation = np.exp(-((np.subtract.outer(lag, lag) / np.exp(coherence)) ** 2) / 2)
        time_covariance = np.outer(packet, packet.conj()).real * correlation
        class_covariance = np.eye(len(self.observed))
        if self.positions is not None:
            scaled = np.sqrt(5) * self.positions / np.exp(hyperparameters[6:])
            distance = cdist(scaled, scaled)
            class_covariance = (1 + distance + distance**2 / 3) * np.exp(-distance)  # Matérn 5/2
        class_variances, class_basis = np.linalg.eigh(
            self.centring @ class_covariance @ self.centring.T
        )
        time_variances, time_basis = np.linalg.eigh(
            self.dct_basis @ time_covariance @ self.dct_basis.T
        )
        return class_basis, time_basis, np.outer(class_variances.clip(0), time_variances.clip(0))
