"""Options that several commands share."""

from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Force = Annotated[
    bool, Option("--force", help="Replace an output that is read-only or not this command's own.")
]

MaterialName = Annotated[
    str | None, Option("--material", help="A metal's name, such as aluminium, steel or brass.")
]
Density = Annotated[float | None, Option("--density-kg-m3", help="Overrides the material's.")]
Youngs = Annotated[float | None, Option("--youngs-gpa", help="Overrides the material's.")]
Poisson = Annotated[float | None, Option("--poisson", help="Overrides the material's.")]
Thickness = Annotated[float | None, Option("--thickness-mm", help="In the direction of the cut.")]
Width = Annotated[float | None, Option("--width-mm", help="Left out: plane stress.")]
Diameter = Annotated[
    float | None, Option("--diameter-mm", help="A rod's or tube's outer diameter.")
]
Wall = Annotated[float | None, Option("--wall-mm", help="With a diameter: a tube's wall.")]
Length = Annotated[
    float | None, Option("--length-mm", help="From the source to the far end. Left out: endless.")
]
Frequency = Annotated[float, Option("--frequency-khz", help="The burst's centre frequency.")]
Cycles = Annotated[float, Option("--cycles", help="Cycles in the Hann-windowed burst.")]
Sensor = Annotated[float, Option("--sensor-mm", help="From the source to the sensor.")]
SlotWidth = Annotated[float, Option("--slot-mm", help="The slot's width along the beam.")]
