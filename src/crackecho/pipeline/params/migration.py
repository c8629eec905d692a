"""Migration of a params.yaml that an earlier release wrote."""

from typing import Any

from crackecho.learning.design import MAIN_MODEL, set_dotted_value
from crackecho.pipeline.params.profiles import SEARCH_MARKER, UNSEARCHABLE_KEYS


def migrate_params(document: Any) -> list[str]:
    """Edit a ruamel round-trip `document` in place, and return one line for each change.

    Release 0.1.0 searched every key in `searches`, whatever the profile's value. Such a value is
    replaced by the marker `search` if it is one of the candidates. Any other value was the user's
    own, and stays fixed. `search.objective` is added, and identifies a migrated file.
    """
    space = document.get("searches", {}).get(MAIN_MODEL, {})
    changes: list[str] = []
    profiles = document.get("profiles", {})
    if any("objective" in profile.get("search", {}) for profile in profiles.values()):
        return changes
    for name, profile in profiles.items():
        search = profile.get("search", {})
        if not search.get("trials"):
            continue
        search["objective"] = "validation_loss"
        changes.append(f"profiles.{name}.search.objective: added")
        for key, candidates in space.items():
            value = _get_dotted_value(profile, key)
            if key not in UNSEARCHABLE_KEYS and value in candidates:
                set_dotted_value(profile, key, SEARCH_MARKER)
                changes.append(f"profiles.{name}.{key}: {value} is now `search`")
            else:
                changes.append(f"profiles.{name}.{key}: no longer searched; {value} is used")
    return changes


def _get_dotted_value(content: Any, key: str) -> Any:
    for part in key.split("."):
        content = content[int(part)] if part.isdecimal() else content.get(part)
    return content
