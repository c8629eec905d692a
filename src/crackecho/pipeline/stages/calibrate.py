"""The stage that fits the diagnosis's interval scales, and checks its verdicts and intervals."""

import math

from crackecho.evaluation.calibration_study import SignalCounts, run_calibration_study
from crackecho.evaluation.rig_calibration import run_rig_calibration
from crackecho.pipeline.params import Params
from crackecho.reporting.calibration import write_calibration
from crackecho.runtime.resumable import resumable_directory

_RIG_SHARE = 0.1  # of `calibration_signals`, in each set of each rig other than the beam


def calibrate_diagnosis(params: Params) -> None:
    counts = SignalCounts.from_checking_count(params.active.calibration_signals)
    model = params.models / "field"
    model_files = [path.read_bytes() for path in sorted(model.iterdir()) if path.is_file()]
    with resumable_directory(params.reports, "calibration", model_files) as checkpoint_directory:
        study = run_calibration_study(
            params.suited_bench,
            params.beams.setup,
            counts,
            params.seed,
            model,
            checkpoint_directory,
        )
        rig_count = math.ceil(_RIG_SHARE * params.active.calibration_signals)
        rigs = run_rig_calibration(rig_count, params.seed)
        write_calibration(study, params.reports / "calibration", rigs)
