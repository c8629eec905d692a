"""Parse the names and units in column labels."""

import re

PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIX_WORDS = {"milli": "m", "micro": "µ", "nano": "n", "pico": "p"}
_RATE_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}

_TIME = re.compile(r"(milli|micro|nano|pico|[muµnp]?)(s|secs?|seconds?)", re.IGNORECASE)
_RATE = re.compile(r"([kmg]?)(hz|(s|sa|samples?)/(s|sec|second)|sps)", re.IGNORECASE)
_MOTION = re.compile(r"[cmuµnp]?m(/s(\^?2|²)?)?", re.IGNORECASE)
_OTHER_AMPLITUDE = re.compile(r"[muµk]?(v|pa)|(?-i:[muµk]?[AN])|counts", re.IGNORECASE)
_FULL_WIDTH_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[]([^()\[\]]*)[)\]]")
_NUMBERED = re.compile(r"\s*[-+\d].*|.*\s\d+")  # `[2]` and `(Channel 1)` are not units.
_PER_SECOND = re.compile(r"(?<=m)(?:[_ ]per[_ ]|[_ ]|p)s(\^?2|²)?$", re.IGNORECASE)
_UNIT_SEPARATOR = re.compile(r"\s+in\s+|_in_|[\s_/,-]+|(?<=[a-z]{3})(?=[A-Z])")


def normalize_name(name: str) -> str:
    """Remove case, whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def split_words(name: str) -> list[str]:
    """Split at punctuation and camelCase boundaries into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def parse_time_unit(unit: str | None) -> float | None:
    """Return the seconds in one `unit`, or None if it is not a unit of time."""
    match = _TIME.fullmatch(normalize_unit(unit) or "")
    if not match:
        return None
    prefix = match[1].lower()
    return PREFIXES[_PREFIX_WORDS.get(prefix, prefix)]


def parse_rate_unit(unit: str | None) -> float | None:
    """Return the hertz in one `unit`, or None if it is not a unit of sample rate."""
    match = _RATE.fullmatch(unit or "")
    return _RATE_PREFIXES[match[1].lower()] if match else None


def normalize_unit(unit: str | None) -> str | None:
    """Use one spelling for micro, metres and volts. Return None for a placeholder."""
    unit = (unit or "").translate(_FULL_WIDTH_BRACKETS).strip("()[] \t\0")
    # Greek mu in either case, or a byte that was not decoded: micro is the only non-ASCII prefix.
    unit = re.sub("^[\u03bc\u039c\ufffd](?=[a-zA-Z])", "µ", unit)
    if unit.lower() in ("v", "volt", "volts"):
        return "V"
    if unit.lower() in ("mv", "uv", "µv"):
        return unit[0].lower() + "V"
    if _MOTION.fullmatch(unit):
        return unit.lower()
    return None if unit.lower() in ("", "none", "-") else unit


def parse_unit_cell(cell: str) -> str | None:
    """Return the unit if `cell` contains only a known unit, or only bracketed text."""
    unit = normalize_unit(cell)
    bracketed = _BRACKETED.fullmatch(cell.strip())
    if bracketed and not bracketed[1]:
        return unit
    patterns = (_TIME, _RATE, _MOTION, _OTHER_AMPLITUDE)
    return unit if unit and any(pattern.fullmatch(unit) for pattern in patterns) else None


def split_label(label: str) -> tuple[str, str | None]:
    """Return the name and unit of a label such as `Time (ms)`, `t / µs` or `velocity_m_s`."""
    label = label.strip().translate(_FULL_WIDTH_BRACKETS)
    # Text may follow a known unit, as in COMSOL's `Displacement field (m), Point: (0.1, 0)`.
    bracketed = _BRACKETED.match(label)
    if bracketed and parse_unit_cell(bracketed[2].strip()):
        return bracketed[1], normalize_unit(bracketed[2])
    bracketed = _BRACKETED.fullmatch(label)
    if bracketed:
        is_numbered = _NUMBERED.fullmatch(bracketed[2])
        return (label, None) if is_numbered else (bracketed[1], normalize_unit(bracketed[2]))
    if parse_unit_cell(label):  # `m/s` is not a column `m` in seconds.
        return label, None
    label_with_slash = _PER_SECOND.sub(r"/s\1", label)
    for separator in _UNIT_SEPARATOR.finditer(label_with_slash):
        name, suffix = label_with_slash[: separator.start()], label_with_slash[separator.start() :]
        unit = parse_unit_cell(label_with_slash[separator.end() :])
        # In `Channel A` and `Sensor M` the capital is a name, not amperes or metres.
        if name and unit and unit not in ("A", "N") and suffix not in (" M", " S"):
            return name, unit
    return label, None
