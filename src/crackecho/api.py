"""The names that a notebook needs most. docs/library.md has examples."""

from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.storage import open_dataset
from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.result import Diagnosis
from crackecho.diagnosis.stated import Stated
from crackecho.learning.prediction.predictor import Prediction
from crackecho.pipeline.model_directories import resolve_model_directory
from crackecho.pipeline.prediction import export, load_predictor, predict
from crackecho.pipeline.training import train
from crackecho.reporting.diagnosis import write_report
from crackecho.reporting.dispersion import dispersion_figure
from crackecho.runtime.errors import InputError
from crackecho.signals.readers import read_signal
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.damage.thinning import Thinning
from crackecho.waves.damage.through import Hole, SideCut
from crackecho.waves.direct import simulate
from crackecho.waves.dispersion import propagating_waves
from crackecho.waves.materials import METALS, Material
from crackecho.waves.specimens import Beam, Cylinder, Setup, Slot

__all__ = [
    "METALS",
    "Beam",
    "Burst",
    "Cylinder",
    "CylinderNotch",
    "Diagnosis",
    "Hole",
    "Impact",
    "InputError",
    "Material",
    "Prediction",
    "Setup",
    "SideCut",
    "Signal",
    "Slot",
    "Stated",
    "Thinning",
    "diagnose",
    "dispersion_figure",
    "export",
    "generate",
    "load_predictor",
    "open_dataset",
    "predict",
    "propagating_waves",
    "read_signal",
    "resolve_model_directory",
    "simulate",
    "train",
    "write_report",
]
