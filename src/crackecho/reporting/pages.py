"""HTML pages. Every value is escaped, so a file name or label cannot inject markup."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from crackecho.runtime.files import write_text

if TYPE_CHECKING:
    import pandas as pd


def write_page(template: str, target: Path, **values: Any) -> None:
    templates = Environment(
        loader=PackageLoader("crackecho.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    write_text(target, templates.get_template(template).render(values))


def convert_to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return one dict for each row, with None for a missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
