"""Running stages as soon as their dependencies and a core are available, longest chain first."""

import shutil
import time
from multiprocessing.connection import wait

from crackecho.pipeline.graph.stages import Stage
from crackecho.pipeline.runner.display import ProgressDisplay
from crackecho.pipeline.runner.dvc_commands import DvcPipeline
from crackecho.pipeline.runner.estimates import compute_critical_paths, estimate_durations
from crackecho.pipeline.runner.journal import Journal
from crackecho.pipeline.runner.processes import (
    StageError,
    StageLauncher,
    StageProcess,
    terminate_processes,
)

# `dvc commit` takes seconds, and the journal keeps the completed stages in between.
_COMMIT_INTERVAL_S = 900


class Scheduler:
    def __init__(
        self,
        stages: list[Stage],
        pipeline: DvcPipeline,
        journal: Journal,
        launcher: StageLauncher,
        display: ProgressDisplay,
        core_count: int,
    ) -> None:
        """`stages` are in dependency order. Together they use at most `core_count` cores."""
        self._stages, self._pipeline, self._journal = stages, pipeline, journal
        self._launcher, self._display, self._core_count = launcher, display, core_count
        self._dependencies = {stage: set(filter(stage.depends_on, stages)) for stage in stages}
        self._running: dict[Stage, StageProcess] = {}
        self._restoring: set[Stage] = set()
        self._finished: set[Stage] = set()
        self._input_digests: dict[Stage, str] = {}
        self._uncommitted: set[Stage] = set()  # stale according to dvc.lock
        self._expected: set[Stage] = set()  # stale, or downstream of a stale stage

    def run_stages(self) -> None:
        self._find_stale_stages()
        commit_time = time.monotonic()
        try:
            while len(self._finished) < len(self._stages):
                self._start_ready_stages()
                self._wait_for_stages()
                # The last commit need not wait for `register`, which has no outputs.
                is_last = all(stage in self._finished for stage in self._stages if stage.outputs)
                is_due = time.monotonic() > commit_time + _COMMIT_INTERVAL_S
                if is_last or (is_due and not self._restoring):
                    self._start_ready_stages()
                    self._commit_stages()
                    commit_time = time.monotonic()
        except StageError:
            terminate_processes(self._running.values())
            self._commit_stages()
            raise
        finally:
            terminate_processes(self._running.values())
        self._display.print_totals(len(self._stages))

    def _find_stale_stages(self) -> None:
        self._uncommitted = self._pipeline.list_stale_stages()
        for stage in self._stages:
            if stage not in self._uncommitted:
                self._journal.record_outputs(stage, self._journal.compute_input_digest(stage))
            if stage in self._uncommitted or self._dependencies[stage] & self._expected:
                self._expected.add(stage)
        self._journal.save()

    def _start_ready_stages(self) -> None:
        ready = []
        for stage in self._stages:
            is_started = stage in self._running or stage in self._finished
            if is_started or not self._dependencies[stage] <= self._finished:
                continue
            self._input_digests[stage] = self._journal.compute_input_digest(stage)
            if self._journal.is_current(stage, self._input_digests[stage]):
                self._finished.add(stage)
            else:
                ready.append(stage)
        paths_s = compute_critical_paths(self._estimate_remaining_s(), self._dependencies)
        ready.sort(key=lambda stage: paths_s[stage], reverse=True)
        while ready and (free_count := self._count_free_cores()):
            stage = ready.pop(0)
            # Only a stage with workers can use the cores that the other ready stages leave.
            parallel_count = 1 + sum(other.is_parallel for other in ready)
            spare_count = max(0, free_count - len(ready) - 1)
            self._start_stage(stage, 1 + stage.is_parallel * (spare_count // parallel_count))

    def _count_free_cores(self) -> int:
        return self._core_count - sum(item.core_count for item in self._running.values())

    def _start_stage(self, stage: Stage, core_count: int) -> None:
        self._uncommitted.add(stage)
        self._expected.add(stage)
        digest = self._input_digests[stage]
        if self._journal.has_completed(digest) and self._pipeline.is_recorded(stage):
            command = self._pipeline.build_repro_command(stage)
            self._running[stage] = self._launcher.start_command(stage, core_count, command)
            self._restoring.add(stage)
        else:
            for path in stage.outputs:  # as DVC does
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            self._running[stage] = self._launcher.start_stage(stage, core_count)
        self._update_display()
        self._display.print_start(stage.name, stage in self._restoring)

    def _wait_for_stages(self) -> None:
        """Return once a stage has finished, or at once if none is running."""
        sentinels = {item.process.sentinel: stage for stage, item in self._running.items()}
        while sentinels and not (exited := wait(list(sentinels), timeout=1)):
            self._update_display()
        for sentinel in exited if sentinels else ():
            stage = sentinels[sentinel]  # type: ignore[index]
            running = self._running.pop(stage)
            running.require_success()
            if stage not in self._restoring:
                self._journal.durations_s[stage.name] = running.elapsed_s
            self._journal.record_outputs(stage, self._input_digests[stage])
            self._journal.save()
            self._restoring.discard(stage)
            self._finished.add(stage)
            self._display.print_finish(stage.name, running.elapsed_s)

    def _commit_stages(self) -> None:
        """Record the finished stages whose inputs and outputs have not been edited since."""
        if not any(stage.outputs for stage in self._finished & self._uncommitted):
            return
        current: set[Stage] = set()
        for stage in self._stages:
            has_results = stage in self._finished or stage.is_always_changed
            if has_results and self._dependencies[stage] <= current:
                digest = self._journal.compute_input_digest(stage)
                if stage.is_always_changed or self._journal.is_current(stage, digest):
                    current.add(stage)
                else:
                    self._display.print_line(f"Stage '{stage.name}' became stale during this run")
        if stages := {stage for stage in current & self._uncommitted if stage.outputs}:
            self._display.print_line("Recording the outputs with `dvc commit`")
            self._pipeline.commit_stages(stages, current)
        self._uncommitted -= self._finished

    def _estimate_remaining_s(self) -> dict[Stage, float]:
        durations_s = estimate_durations(self._stages, self._journal.durations_s)
        for stage, running in self._running.items():
            durations_s[stage] = max(1, durations_s[stage] - running.elapsed_s)
        pending = self._expected - self._finished
        return {stage: seconds * (stage in pending) for stage, seconds in durations_s.items()}

    def _update_display(self) -> None:
        remaining_s = self._estimate_remaining_s()
        paths_s = compute_critical_paths(remaining_s, self._dependencies)
        left_s = max(sum(remaining_s.values()) / self._core_count, *paths_s.values())
        running = list(self._running.values())
        self._display.update_status(len(self._finished), len(self._stages), left_s, running)
