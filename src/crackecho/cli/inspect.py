"""`crackecho inspect`: summarize a recording as the other commands read it."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crackecho.cli.options import Force, Json

ChannelName = Annotated[
    str | None, Option("--channel", help="A name, or a number from 1. Default: the first.")
]
SampleRate = Annotated[
    float | None, Option("--sample-rate-hz", help="For a file with no time column.")
]
TimeUnit = Annotated[
    str | None, Option("--time-unit", help="s, ms, us or ns, for a time column with no unit.")
]


def inspect(
    file: Annotated[Path, Argument(help="A recording in any supported format; may be .gz.")],
    channel: ChannelName = None,
    sample_rate_hz: SampleRate = None,
    time_unit: TimeUnit = None,
    as_json: Json = False,
    plot: Annotated[
        Path | None, Option(help="Draw the channel and its spectrum: .png, .svg or .pdf.")
    ] = None,
    force: Force = False,
) -> None:
    """Show a recording's channels, sampling and unit."""
    from crackecho.runtime.outputs import PLOT, check_outputs
    from crackecho.signals.readers import read_recording

    check_outputs((plot, PLOT), force=force, inputs=[file])
    recording = read_recording(file)
    name = recording.get_channel(channel).name
    signal = recording.extract_signal(channel, sample_rate_hz, time_unit)
    if plot:
        from crackecho.reporting.figures import save_figure
        from crackecho.reporting.recording import plot_recording

        save_figure(plot_recording(signal, f"{file.name}: {name}"), plot)
    values = signal.values
    if as_json:
        summary = {
            "n_samples": len(values),
            "dt_s": signal.dt,
            "t0_s": signal.t0,
            "channels": recording.names,
            "unit": signal.unit,
            "first_value": values[0],
            "last_value": values[-1],
        }
        print(json.dumps(summary, indent=2))
        return
    print(f"channels  {recording.channel_summary}")
    print(f"shown     {name}")
    print(f"samples   {len(values):,} at {1 / signal.dt:,.7g} Hz, {signal.dt * 1e6:.7g} µs apart")
    print(f"time      {signal.t0 * 1e3:.7g} to {signal.times[-1] * 1e3:.7g} ms")
    print(f"values    {values.min():.6g} to {values.max():.6g} {signal.unit or '(no unit stated)'}")
