"""The interval scales of the rigs other than the end-driven beam."""

import json
from functools import cache

from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.runtime.files import PACKAGE_DIRECTORY

SHIPPED_RIG_SCALES = PACKAGE_DIRECTORY / "data" / "rig_interval_scales.json"


@cache
def load_rig_scales() -> dict[str, IntervalScale]:
    """By each rig's level, as the `calibrate` stage fitted them."""
    levels = json.loads(SHIPPED_RIG_SCALES.read_bytes())
    return {level: IntervalScale(**factors) for level, factors in levels.items()}
