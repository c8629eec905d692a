"""Diagnosing signals and files: the library's entry points."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from crackecho.diagnosis.coherent.flat_bar_model import FlatBarModel, is_flat_bar
from crackecho.diagnosis.coherent.verdict import (
    ModelFactory,
    diagnose_coherent_record,
    fit_coherent_baseline,
)
from crackecho.diagnosis.coherent.wafer_model import WaferModel
from crackecho.diagnosis.coherent.wafer_record import prepare_wafer_record
from crackecho.diagnosis.cylinder.preparation import prepare_pulse_record
from crackecho.diagnosis.cylinder.verdict import diagnose_cylinder_record, fit_cylinder_baseline
from crackecho.diagnosis.decision.checks import require_modelled_beam
from crackecho.diagnosis.decision.intervals import (
    IntervalScale,
    get_stated_level,
    load_interval_scales,
)
from crackecho.diagnosis.decision.verdict import diagnose_record
from crackecho.diagnosis.inference.baseline import fit_baseline
from crackecho.diagnosis.inference.network import load_network
from crackecho.diagnosis.preprocessing.preparation import prepare_record
from crackecho.diagnosis.result import Diagnosis, InconclusiveError
from crackecho.diagnosis.rig_scales import load_rig_scales
from crackecho.diagnosis.stated import Stated
from crackecho.runtime.errors import InputError
from crackecho.runtime.parallel import parallel_map
from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.signals.signal import Signal

BASELINE_CACHE_SIZE = 4  # a record as read may take 200 MB
_RECORDS_PER_JOB = 8
_MIN_BEAM_SENSOR_MM = 5

type Record = Any  # a rig's prepared record: picklable, hashed by identity, with a `stated`


class Rig(NamedTuple):
    """The diagnosis of one kind of specimen and source. Its functions must be picklable.

    - `prepare_record(shots, stated, velocity)` conditions a recording or a baseline.
    - `fit_baseline(record)` runs in a worker, once for each baseline.
    - `diagnose_record(record, scale, baseline=, draw=)` runs in a worker, with that fit or None.
    - `get_level(stated)` is the key of its interval scale, in `load_scales()`.

    `prepare_record` and `diagnose_record` may raise `InconclusiveError`.
    """

    prepare_record: Callable[[Iterable[Signal], Stated, bool | None], Record]
    fit_baseline: Callable[[Record], Any]
    diagnose_record: Callable[..., Diagnosis]
    get_level: Callable[[Stated], str]
    load_scales: Callable[[], Mapping[str, IntervalScale]]


def _build_coherent_rig(
    prepare: Callable[..., Record], build_model: ModelFactory, level: str
) -> Rig:
    return Rig(
        prepare,
        partial(fit_coherent_baseline, build_model),
        partial(diagnose_coherent_record, build_model),
        partial(_get_fixed_level, level),
        load_rig_scales,
    )


def _get_fixed_level(level: str, _stated: Stated) -> str:
    return level


_WAFER_RIG = _build_coherent_rig(prepare_wafer_record, WaferModel, "wafer")
_FLAT_BAR_RIG = _build_coherent_rig(prepare_record, FlatBarModel, "flat-bar")
_CYLINDER_RIG = Rig(
    prepare_pulse_record,
    fit_cylinder_baseline,
    diagnose_cylinder_record,
    operator.attrgetter("source"),
    load_rig_scales,
)


def select_rig(stated: Stated) -> Rig:
    """The one rig that models `stated`. Raises `InputError` that names any other combination."""
    section = "tube" if stated.wall_mm else "rod" if stated.diameter_mm else "rectangular beam"
    detail = ""
    match section, stated.source:
        case "rectangular beam", "wafer":
            return _WAFER_RIG
        case "rectangular beam", "transverse":
            if stated.source_mm:
                detail = " away from the end (--source-mm)"
            elif stated.quantity == "strain":
                detail = " and --quantity strain"
            elif not _MIN_BEAM_SENSOR_MM <= stated.sensor_mm < 1e3 * stated.inspected_range[0]:
                detail = " and the sensor at the source or past the range's start (--sensor-mm)"
            elif is_flat_bar(stated):
                return _FLAT_BAR_RIG
            else:
                return Rig(
                    prepare_record,
                    fit_baseline,
                    diagnose_record,
                    get_stated_level,
                    load_interval_scales,
                )
        case ("rod", "axial" | "torsional") | ("tube", "torsional"):
            if not stated.source_mm:
                return _CYLINDER_RIG
            detail = " away from the end (--source-mm)"
    raise InputError(
        f"diagnosis does not model a {section} with --source {stated.source}{detail}; it models "
        "a rectangular beam with a wafer or a transverse source, a rod (--diameter-mm) with an "
        "axial or torsional one, and a tube (--wall-mm) with a torsional one"
    )


@dataclass(frozen=True, eq=False)
class Request:
    """`shots` are repeats of one recording, and `baseline` is an earlier one of the same beam.

    With `velocity` omitted, `stated.quantity` decides, or else the signal's unit. `origin` is for
    the report alone.
    """

    shots: Iterable[Signal]
    stated: Stated
    baseline: Signal | None = None
    velocity: bool | None = None
    origin: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.stated, Stated):
            raise InputError(
                'state the beam with a Stated, such as Stated("steel", thickness_mm=8)'
            )
        select_rig(self.stated)


class _Task(NamedTuple):
    rig: Rig
    diagnose: Callable[..., Diagnosis]  # takes the fitted `baseline`
    baseline: Record | None


def diagnose(
    signal: Signal,
    stated: Stated | None = None,
    baseline: Signal | None = None,
    velocity: bool | None = None,
    model: Path | str | None = None,
) -> Diagnosis:
    """One recording. `model` is a model directory; omitted, the shipped network is used."""
    request = Request([signal], stated or Stated(), baseline, velocity)
    (result,) = diagnose_many([lambda: request], model, draw=True)
    if result.verdict == "error":
        raise InputError(result.reason)
    return result


@limit_to_one_thread()
def diagnose_many(
    requests: Sequence[Callable[[], Request]],
    model: Path | str | None = None,
    draw: bool = False,
    scales: Mapping[str, IntervalScale] | None = None,
) -> list[Diagnosis]:
    """Results in order. Each request is built in its turn, and one that fails gives an "error".

    With `draw`, each result has an overlay. `scales` replace the shipped interval scales.
    """
    network = load_network(model)
    prepare_baseline = lru_cache(BASELINE_CACHE_SIZE)(_prepare_baseline)
    results: dict[int, Diagnosis] = {}
    tasks: dict[int, _Task] = {}
    given: list[dict[str, object]] = [{} for _ in requests]
    for index, build_request in enumerate(track_progress(requests, "Reading")):
        try:
            request = build_request()
            given[index] = _list_given_values(request.stated, request)
            rig, velocity = select_rig(request.stated), _is_velocity(request)
            record = rig.prepare_record(request.shots, request.stated, velocity)
            given[index] = _list_given_values(record.stated, request)
            scale = {**rig.load_scales(), **(scales or {})}[rig.get_level(record.stated)]
            job = partial(rig.diagnose_record, record, scale, draw=draw)
            if record.stated.source == "transverse":
                require_modelled_beam(record.stated)
            if rig.diagnose_record is diagnose_record:
                job = partial(job, estimate=network.estimate_damage(record))
            baseline = request.baseline and prepare_baseline(
                rig, request.baseline, record.stated, velocity
            )
            tasks[index] = _Task(rig, job, baseline)
        except InconclusiveError as error:
            results[index] = Diagnosis("inconclusive", str(error))
        except InputError as error:
            results[index] = Diagnosis("error", str(error))
    results.update(zip(tasks, _run_tasks(list(tasks.values())), strict=True))
    return [replace(results[index], given=values) for index, values in enumerate(given)]


def _is_velocity(request: Request) -> bool | None:
    if request.velocity is None and request.stated.quantity:
        return request.stated.quantity == "velocity"
    return request.velocity


def _list_given_values(stated: Stated, request: Request) -> dict[str, object]:
    """The fields that differ from their defaults, and the sensor's position."""
    values = {
        item.name: getattr(stated, item.name)
        for item in fields(stated)
        if getattr(stated, item.name) != item.default or item.name == "sensor_mm"
    }
    return values | dict(request.origin)


def _prepare_baseline(rig: Rig, baseline: Signal, stated: Stated, velocity: bool | None) -> Record:
    try:
        return rig.prepare_record([baseline], stated, velocity)
    except InconclusiveError as error:
        raise InconclusiveError(f"in the baseline, {error}") from None


def _run_tasks(tasks: list[_Task]) -> list[Diagnosis]:
    baselines = _fit_baselines(tasks)
    calls = [partial(task.diagnose, baseline=baselines.get(task.baseline)) for task in tasks]
    jobs = [(chunk,) for chunk in batched(calls, _RECORDS_PER_JOB, strict=False)]
    chunks = track_progress(parallel_map(_diagnose_chunk, jobs), "Fitting", len(jobs))
    return [result for chunk in chunks for result in chunk]


def _fit_baselines(tasks: list[_Task]) -> dict[Record, Any]:
    """Each is fitted once, however many recordings share it."""
    jobs = {
        task.baseline: (task.rig.fit_baseline, task.baseline) for task in tasks if task.baseline
    }
    if not jobs:
        return {}
    fitted = parallel_map(operator.call, list(jobs.values()))
    return dict(zip(jobs, track_progress(fitted, "Fitting baselines", len(jobs)), strict=True))


def _diagnose_chunk(chunk: Sequence[Callable[[], Diagnosis]]) -> list[Diagnosis]:
    return [_diagnose_isolated(call) for call in chunk]


def _diagnose_isolated(call: Callable[[], Diagnosis]) -> Diagnosis:
    """A numerical failure in one record must not discard the results of the others."""
    try:
        return call()
    except InconclusiveError as error:
        return Diagnosis("inconclusive", str(error))
    except (ArithmeticError, IndexError, ValueError) as error:
        return Diagnosis("error", f"the fit failed with {error!r}")
