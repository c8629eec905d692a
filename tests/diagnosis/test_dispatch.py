"""Each combination of section, source and sensor is modelled, or refused by name."""

import numpy as np
import pytest

from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.requests import Options
from crackecho.diagnosis.stated import Stated
from crackecho.runtime.errors import InputError
from crackecho.signals.manifest import read_manifest
from crackecho.signals.signal import Signal


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"diameter_mm": 10}, "a rod with --source transverse"),
        ({"diameter_mm": 10, "source": "wafer"}, "a rod with --source wafer"),
        ({"diameter_mm": 20, "wall_mm": 2, "source": "Axial"}, "a tube with --source axial"),
        ({"thickness_mm": 8, "source": "torsional"}, "rectangular beam with --source torsional"),
        ({"source_mm": 20}, "--source-mm"),
        ({"diameter_mm": 10, "source": "axial", "source_mm": 20}, "axial away from the end"),
        ({"quantity": "strain"}, "--quantity strain"),
        ({"sensor_mm": 0}, "--sensor-mm"),
        ({"sensor_mm": 600, "from_mm": 100}, "--sensor-mm"),
        ({"source": "laser"}, "the source 'laser' is not one of"),
        ({"wall_mm": 2}, "--diameter-mm"),
        ({"diameter_mm": 10, "thickness_mm": 8}, "leave out --thickness-mm"),
        ({"diameter_mm": 10, "wall_mm": 6}, "the wall is 6 mm"),
    ],
)
def test_unmodelled_combination_is_refused_by_name(fields, message):
    with pytest.raises(InputError, match=message):
        diagnose(Signal(np.zeros(100), 1e-6), Stated(**fields))


def test_refusal_names_the_manifest_row(tmp_path):
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("file,diameter_mm,wall_mm,source\ntube.csv,20,2,axial\n")
    with pytest.raises(InputError, match=r"row 2.*a tube with --source axial"):
        Options({}).merge_row(read_manifest(manifest)[0])
