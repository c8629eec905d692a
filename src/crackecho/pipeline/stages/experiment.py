"""The stage that scores the user's recordings, or a simulation of the paper's 28 beams."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import TARGETS
from crackecho.diagnosis.batch import diagnose_many
from crackecho.diagnosis.requests import Options
from crackecho.diagnosis.result import Diagnosis
from crackecho.evaluation.calibration import (
    STATED_FIELDS,
    diagnose_specimens,
    get_measurement_fields,
    simulate_bench_signals,
)
from crackecho.evaluation.protocol import apply_paper_protocol
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.metrics import compute_apd
from crackecho.learning.model import Model
from crackecho.pipeline.params import Params
from crackecho.pipeline.project import EXPERIMENTAL
from crackecho.reporting.experiment import METHODS, UNITS, plot_experiment
from crackecho.reporting.figures import save_figure
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import write_csv, write_json
from crackecho.signals.manifest import read_manifest
from crackecho.signals.signal import Signal

MANIFEST = EXPERIMENTAL / "manifest.csv"

type DiagnosedBeams = tuple[pd.DataFrame, list[Signal], list[Diagnosis]]


def run_experiment(params: Params) -> None:
    is_simulated = not any(EXPERIMENTAL.glob("[!.]*"))
    table, signals, results = (_diagnose_simulated if is_simulated else _diagnose_measured)(params)
    model = Model.load(
        params.get_model_directories(params.experiment.protocol_study)[MAIN_MODEL, params.seed]
    )
    # The paper's network knows only its own rig.
    is_paper_rig = pd.Series(["source" not in result.given for result in results])
    protocol_estimates = apply_paper_protocol(model, signals).add_prefix("protocol_")[is_paper_rig]
    table = table.join([protocol_estimates, _tabulate_diagnoses(results)])
    table.insert(0, "data", "simulated" if is_simulated else "measured")

    metrics: dict[str, object] = {"simulated": is_simulated, "beams": len(table)}
    is_cracked = table["depth_percent"].fillna(table["location_mm"]) > 0
    for method in (name for name in METHODS if f"{name}_location_mm" in table):
        scores: dict[str, float] = {
            "scored": int((is_cracked & table[f"{method}_location_mm"].notna()).sum())
        }
        for name, column in zip(UNITS, TARGETS, strict=True):
            errors = compute_apd(table[column], table[f"{method}_{column}"]).where(is_cracked)
            table[f"{method}_{name}_apd"] = errors
            if errors.notna().any():
                scores |= {f"{name}_mean_apd": errors.mean(), f"{name}_worst_apd": errors.max()}
        metrics[method] = scores
    true_verdicts = is_cracked.map({True: "cracked", False: "intact"}).where(
        is_cracked | (table["depth_percent"] == 0)
    )
    metrics["right_verdicts"] = int((table["verdict"] == true_verdicts).sum())

    output_directory = params.reports / "experiment"
    write_json(output_directory / "metrics.json", metrics)
    write_csv(output_directory / "beams.csv", table, "%.5g")
    save_figure(plot_experiment(table, is_simulated), output_directory / "results.png")


def _tabulate_diagnoses(results: list[Diagnosis]) -> pd.DataFrame:
    """Scalar columns whose names do not collide with the true `location_mm` and `depth_percent`."""
    rows = []
    for result in results:
        row = result.to_dict()
        del row["inspected_range_mm"], row["baseline_echoes_mm"]
        row["defect_count"] = len(row.pop("defects"))
        # An echo of an unknown kind is located, though the verdict may be "inconclusive".
        row["nearest_echo_mm"] = result.defects[0].location_mm if result.defects else None
        for name, unit in UNITS.items():
            row[f"ours_{name}_{unit}"] = row.pop(f"{name}_{unit}")
            interval = row.pop(f"{name}_interval_{unit}") or (None, None)
            row[f"{name}_low"], row[f"{name}_high"] = interval
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.astype({name: float for name in table if name not in ("verdict", "reason")})


def _select_field_model(params: Params) -> Path | None:
    """None selects the shipped model: a profile without calibration trains no field model."""
    return params.models / "field" if params.active.calibration_signals else None


def _diagnose_simulated(params: Params) -> DiagnosedBeams:
    table, setup = params.experiment.build_specimens(), params.beams.setup
    rng, model = np.random.default_rng([params.seed, 9]), _select_field_model(params)
    signals = simulate_bench_signals(table, params.bench, setup, rng)
    return table, signals, diagnose_specimens(signals, table, STATED_FIELDS["beam"], setup, model)


def _diagnose_measured(params: Params) -> DiagnosedBeams:
    if not MANIFEST.is_file():
        raise InputError(f"{EXPERIMENTAL} has no manifest.csv; add one that lists the recordings")
    rows = read_manifest(MANIFEST)
    beam_defaults = Options(get_measurement_fields(params.beams.setup))
    signals, requests = [], []
    for row in rows:
        # `beams.setup` describes the paper's rig, and says nothing of another source's pulse.
        is_paper_rig = (row.get_text("source") or "transverse").casefold() == "transverse"
        options = (beam_defaults if is_paper_rig else Options({})).merge_row(row)
        signals.append(options.read_signal(row.file))
        requests.append(partial(options.build_request, [signals[-1]]))
    results = diagnose_many(requests, _select_field_model(params))
    for result in results:
        if result.verdict == "error":
            raise InputError(result.reason)
    numeric_columns = ("thickness_mm", "diameter_mm", "wall_mm", *TARGETS)
    table = pd.DataFrame(
        [{name: row.get_number(name) for name in numeric_columns} for row in rows], dtype=float
    )
    table.insert(0, "material", [row.get_text("material") or "" for row in rows])
    table.insert(0, "file", [row.name for row in rows])
    return table, signals, results
