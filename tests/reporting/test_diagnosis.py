import re
from xml.etree import ElementTree

import numpy as np
import pytest

from crackecho.diagnosis.result import Defect, Diagnosis, DistanceProfile
from crackecho.reporting.diagnosis import write_report

DEFECTS = (
    Defect("notch", 200, (197, 203), 0.2, 30, (28, 33), 30, (28, 33), 2),
    Defect("thinning", 400, (395, 405), 0.1, 20, (15, 26), 20, (15, 26), 40),
    Defect("through", 600, (590, 610), 0.05, None, None, 40, (25, 55), 5),
    Defect("unknown", 700, (690, 710), 0.3),
)


def render_report(directory, result):
    """The page, and its drawing of the beam."""
    write_report([("a.csv", result)], directory / "report.html")
    page = (directory / "report.html").read_text(encoding="utf-8")
    return page, ElementTree.fromstring(re.search("<svg.*?</svg>", page, re.DOTALL)[0])


def test_every_defect_is_listed_and_drawn_to_scale(tmp_path):
    result = Diagnosis("cracked", "four", inspected_range_mm=(100, 830), defects=DEFECTS)
    page, drawing = render_report(tmp_path, result)  # 930 mm in 930 SVG units
    for defect in DEFECTS:
        assert f'<td class="text">{defect.kind}</td>' in page
        interval = drawing.find(f".//g[@class='defect {defect.kind}']/rect")
        left, width = float(interval.get("x")), float(interval.get("width"))
        assert left + width / 2 == pytest.approx(defect.location_mm)
        assert left < defect.location_interval_mm[0]
    assert "(25 to 55)" in page
    assert "None" not in page


def test_inconclusive_result_draws_unknown_defects_and_baseline_echoes(tmp_path):
    result = Diagnosis("inconclusive", "echo", defects=DEFECTS[3:], baseline_echoes_mm=(830.0,))
    _, drawing = render_report(tmp_path, result)
    echo = drawing.find(".//g[@class='baseline-echo']")
    assert echo.get("transform") == "translate(830.0)"
    assert "not cleared" in echo.findtext("text")
    assert drawing.find(".//g[@class='defect unknown']") is not None


def test_inconclusive_result_has_a_distance_plot_in_decibels(tmp_path):
    distances, amplitudes = np.array([0, 0.4, 0.93]), np.array([1, 0.1, 1e-4])
    profile = DistanceProfile(distances, amplitudes, np.full(3, 0.01))
    _, drawing = render_report(tmp_path, Diagnosis("inconclusive", "noise", profile=profile))
    # 930 mm in 930 SVG units, and 3 units for each decibel below 10.
    assert drawing.find(".//*[@class='echo']").get("points") == "0.0,30 400.0,90 930.0,210"
    assert drawing.find(".//*[@class='limit']").get("points") == "0.0,150 400.0,150 930.0,150"
