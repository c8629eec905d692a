"""Series: entries of `studies` that stand for one study for each item of a list."""

from typing import Any, Literal, get_args

from crackecho.runtime.validation import StrictModel

type SeriesKey = Literal["train_cases", "added_cases", "leave_one_out"]


class SeriesMembership(StrictModel):
    """`name` is the entry of `studies` whose list under `key` has the item `label`."""

    name: str
    key: SeriesKey
    label: str


def expand_series(studies: dict[str, Any]) -> dict[str, Any]:
    """Replace each series in the unvalidated `studies` by its members, named SERIES-LABEL."""
    expanded: dict[str, Any] = {}
    for name, study in studies.items():
        members = _list_members(name, study) if isinstance(study, dict) else {name: study}
        if duplicates := members.keys() & (studies.keys() - {name} | expanded.keys()):
            raise ValueError(f"studies.{name}: the name {min(duplicates)} is used twice")
        expanded |= members
    return expanded


def _list_members(name: str, study: dict[str, Any]) -> dict[str, Any]:
    keys = [key for key in get_args(SeriesKey.__value__) if isinstance(study.get(key), list)]
    if not keys:
        return {name: study}
    key, *other_keys = keys
    if other_keys:
        raise ValueError(f"studies.{name}: only one of {' and '.join(keys)} may be a list")
    if key == "leave_one_out" and study.get("held_out"):
        raise ValueError(f"studies.{name}: leave_one_out sets held_out; exclude beams with `only`")
    labels = [_format_label(item) for item in study[key]]
    if len(set(labels)) < max(2, len(labels)):
        raise ValueError(f"studies.{name}.{key} needs two or more items, all different")
    common = {field: value for field, value in study.items() if field != key}
    return {
        f"{name}-{label.replace(' ', '-').replace('.', '_')}": common
        | ({"held_out": [item]} if key == "leave_one_out" else {key: item})
        | {"series": {"name": name, "key": key, "label": label}}
        for label, item in zip(labels, study[key], strict=True)
    }


def _format_label(item: Any) -> str:
    """Return text such as "300", "steel" or "steel 8mm"."""
    if not isinstance(item, dict):
        return str(item)
    return " ".join(f"{item[key]}{'mm' if key.endswith('_mm') else ''}" for key in item)
