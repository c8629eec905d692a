import pandas as pd
import pytest

from crackecho.learning.metrics import is_stalled


@pytest.mark.parametrize(("errors_mm", "expected"), [([400, 390], True), ([400, 50, 390], False)])
def test_training_that_stays_near_the_mean_is_stalled(errors_mm, expected):
    history = pd.DataFrame({"validation_location_rmse_mm": errors_mm})
    assert is_stalled(history, pd.Series([100.0, 900.0])) == expected
