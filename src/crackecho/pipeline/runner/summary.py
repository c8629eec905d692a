"""The table that ends a run: each study's test errors beside the beam paper's."""

from pathlib import Path

import pandas as pd

from crackecho.learning.design import MAIN_MODEL

_COLUMNS = [
    "location_rmse_mm",
    "paper_location_rmse_mm",
    "depth_rmse_points",
    "paper_depth_rmse_points",
]


def format_study_summary(table_path: Path, is_simulated: bool = True) -> str:
    """MC-SE-BiH's rows of beam_studies.csv, as aligned text."""
    table = pd.read_csv(table_path, dtype={"study": str})
    rows = table[(table["model"] == MAIN_MODEL) & (table["method"] == "network")]
    errors = rows.set_index("study").reindex(columns=_COLUMNS)
    width = max(map(len, ["Study", *errors.index]))
    lines = [
        "Test RMSE of MC-SE-BiH" + " on simulated signals" * is_simulated,
        f"{'':{width}}{'Location (mm)':>18}{'Depth (points)':>18}",
        f"{'Study':{width}}" + f"{'ours':>10}{'paper':>8}" * 2,
    ]
    for study, values in errors.iterrows():
        cells = ["-" if pd.isna(value) else f"{value:.2f}" for value in values]
        lines.append(f"{study:{width}}" + ("{:>10}{:>8}" * 2).format(*cells))
    return "\n".join(lines)
