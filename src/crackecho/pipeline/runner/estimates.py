"""Estimated durations, which order the stages and give the time left."""

from collections.abc import Mapping

from crackecho.pipeline.graph.stages import Stage


def estimate_durations(stages: list[Stage], measured_s: Mapping[str, float]) -> dict[Stage, float]:
    """Each stage's last duration, else its nominal one scaled as those of similar stages were."""
    measured = [stage for stage in stages if stage.name in measured_s]

    def scale_nominal_duration(stage: Stage) -> float:
        similar = [other for other in measured if other.command == stage.command] or measured
        nominal_s = sum(other.nominal_seconds for other in similar)
        ratio = sum(measured_s[other.name] for other in similar) / nominal_s if similar else 1
        return stage.nominal_seconds * ratio

    return {stage: measured_s.get(stage.name) or scale_nominal_duration(stage) for stage in stages}


def compute_critical_paths(
    durations_s: dict[Stage, float], dependencies: Mapping[Stage, set[Stage]]
) -> dict[Stage, float]:
    """The duration of the longest chain that starts at each stage. Keys are in dependency order."""
    paths_s: dict[Stage, float] = {}
    for stage in reversed(durations_s):
        following_s = (paths_s[later] for later in paths_s if stage in dependencies[later])
        paths_s[stage] = durations_s[stage] + max(following_s, default=0)
    return paths_s
