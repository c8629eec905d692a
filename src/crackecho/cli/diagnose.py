"""`crackecho diagnose`."""

import json
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from crackecho.cli import options
from crackecho.cli.inspect import ChannelName, SampleRate, TimeUnit
from crackecho.runtime.errors import InputError
from crackecho.runtime.outputs import DIAGNOSIS_REPORT, check_outputs

if TYPE_CHECKING:
    from crackecho.diagnosis.result import Defect, Diagnosis, Interval


def diagnose(
    files: Annotated[
        list[Path] | None, Argument(help="Recordings, in any format that inspect reads.")
    ] = None,
    manifest: Annotated[
        Path | None, Option(help="A CSV with a file column, and options as columns.")
    ] = None,
    material: options.MaterialName = None,
    density_kg_m3: options.Density = None,
    youngs_gpa: options.Youngs = None,
    poisson: options.Poisson = None,
    thickness_mm: options.Thickness = None,
    width_mm: options.Width = None,
    diameter_mm: Annotated[float | None, Option(help="A rod's, or a tube's outer.")] = None,
    wall_mm: Annotated[float | None, Option(help="A tube's wall thickness.")] = None,
    length_mm: Annotated[float | None, Option(help="From end to end.")] = None,
    source: Annotated[
        str, Option(help="transverse (bends the end), wafer, axial or torsional.")
    ] = "transverse",
    source_mm: Annotated[float, Option(help="From the near end to the source.")] = 0,
    wafer_mm: Annotated[float, Option(help="The wafers' length along the specimen.")] = 7,
    frequency_khz: Annotated[
        float | None, Option(help="The burst's centre frequency. Left out: from the recording.")
    ] = None,
    cycles: Annotated[
        float | None, Option(help="Cycles in the burst. Left out: from the recording.")
    ] = None,
    sensor_mm: Annotated[float, Option(help="From the near end to the sensor.")] = 50,
    slot_mm: Annotated[
        float | None, Option(help="A notch's width along the beam. Left out: any from 0.2 to 3.")
    ] = None,
    from_mm: Annotated[
        float | None, Option(help="Where the range starts. Left out: 50 mm past the sensor.")
    ] = None,
    to_mm: Annotated[
        float | None, Option(help="Where it ends. Left out: 900, or 100 mm short of the end.")
    ] = None,
    channel: ChannelName = None,
    sample_rate_hz: SampleRate = None,
    time_unit: TimeUnit = None,
    quantity: Annotated[
        str | None, Option(help="displacement, velocity or strain. Left out: the unit decides.")
    ] = None,
    baseline: Annotated[Path | None, Option(help="The same beam, recorded when intact.")] = None,
    average: Annotated[bool, Option("--average", help="The files are repeated shots.")] = False,
    model: Annotated[
        str | None, Option(help="A model directory or MLflow URI. Left out: the shipped model.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write a self-contained .html page.")] = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Detect, locate and size the defects in a beam, rod or tube. State what you know of it."""
    arguments = dict(locals())
    if bool(files) == bool(manifest) or (manifest and average):
        raise InputError(
            "give either recordings, with --average if they are repeats, or --manifest"
        )
    from crackecho.diagnosis.batch import diagnose_many
    from crackecho.diagnosis.requests import Options
    from crackecho.diagnosis.stated import Stated
    from crackecho.pipeline.model_directories import resolve_model_directory
    from crackecho.signals.manifest import read_manifest
    from crackecho.signals.readers import Reading

    inputs = [*(files or []), manifest, baseline]
    check_outputs((report, DIAGNOSIS_REPORT), force=force, inputs=inputs)
    stated_names = [item.name for item in fields(Stated)]
    beam = {name: arguments[name] for name in stated_names if arguments[name] is not None}
    settings = Options(beam, Reading(channel, sample_rate_hz, time_unit), baseline)
    if manifest:
        rows = read_manifest(manifest)
        names = [row.name for row in rows]
        requests = [partial(settings.build_row_request, row) for row in rows]
    else:
        settings.build_request([])  # Report an invalid option once, not for each file.
        groups = [files or []] if average else [[file] for file in files or []]
        names = [str(group[0]) for group in groups]
        requests = [partial(settings.build_file_request, group) for group in groups]
    model_directory = resolve_model_directory(model) if model else None
    results = diagnose_many(requests, model_directory, draw=report is not None)

    entries = list(zip(names, results, strict=True))
    if as_json:
        print(
            json.dumps([{"file": name, **result.to_dict()} for name, result in entries], indent=2)
        )
    for name, result in entries:
        if result.verdict == "error":
            print(f"error: {result.reason}", file=sys.stderr)
        elif not as_json:
            print(_format_result(name, result))
    if report:
        from crackecho.reporting.diagnosis import write_report

        write_report(entries, report, force)
    if any(result.verdict == "error" for result in results):
        raise Exit(2)


def _format_result(name: str, result: Diagnosis) -> str:
    lines = [f"{name}: {result.verdict}", f"  {result.reason}"]
    for number, defect in enumerate(result.defects, 1):
        lines += [f"  defect {number}: {defect.kind}", *_format_defect(defect)]
    return "\n".join(lines)


def _format_defect(defect: Defect) -> list[str]:
    lines = [_format_estimate("location", defect.location_mm, "mm", defect.location_interval_mm)]
    if interval := defect.depth_interval_percent:
        lines.append(_format_estimate("depth", defect.depth_percent, "%", interval))
    if (interval := defect.area_loss_interval_percent) and (
        defect.area_loss_percent != defect.depth_percent
    ):
        lines.append(_format_estimate("area loss", defect.area_loss_percent, "%", interval))
    if defect.kind == "thinning":
        lines.append(f"    extent     {defect.extent_mm} mm")
    return lines


def _format_estimate(label: str, value: float | None, unit: str, interval: Interval) -> str:
    return f"    {label:<11}{value} {unit} (95 %: {interval[0]} to {interval[1]})"
