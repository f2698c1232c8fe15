"""What the columns of a label table may be called."""

import re
from collections.abc import Mapping

# Names that say a column holds behaviors, and names that are given to other things as often.
_BEHAVIOR = "behavior behaviour behaviorname behaviors label labels annotation"
_VAGUE = "event type action state class eventtype"
# Each role's names in order of preference, in lowercase and with letters and digits only.
_ROLES = {
    "behavior": f"{_BEHAVIOR} {_VAGUE}",
    "start": "start starttime from onset begin",
    "stop": "stop stoptime end endtime to offset",
    "duration": "duration",
    "start_frame": "startframe framestart onsetframe",
    "stop_frame": "stopframe endframe framestop frameend offsetframe",
    "time": "time seconds",
    "frame": "frame frames framenumber frameindex frameidx frameid step",
    "status": "status behaviortype",
    "time_offset": "timeoffset",
    "length": "totallength totalduration mediaduration",
    "fps": "fps fpsframes",
}
# These, and names with a unit such as `start (ms)`, serve where a table has no plainer clock.
_OTHER_CLOCKS = {
    "start": "begintime",
    "stop": "",
    "duration": "durationsf",
    "time": "timerelativesf timerelativehmsf trialtime timestamp",
}
_IN_FRAMES = {"start": "start_frame", "stop": "stop_frame", "time": "frame"}
_EDGES = ({"start", "stop"}, {"start", "duration"}, {"start_frame", "stop_frame"})
_UNITS = {
    "s": "s sec secs second seconds ss.msec",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "mm:ss": "mm:ss m:ss min:sec mm:ss.ms",
    "hh:mm": "hh:mm h:mm",
    "hh:mm:ss": "hh:mm:ss h:mm:ss hh:mm:ss.ms",
    "frames": "frame frames",
}
UNIT_NAMES = {name: unit for unit, names in _UNITS.items() for name in names.split()}
# Rows that differ in one of these are of another video, animal or scorer.
ORIGINS = (
    *("observation", "video", "file", "recording", "session"),
    *("subject", "animal", "individual", "mouse"),
    *("scorer", "experimenter", "annotator", "observer", "rater", "id"),
)
_ORIGIN = re.compile(f"({'|'.join(ORIGINS)})(?:id|name)?")


def roles_of(names: list[str]) -> dict[str, str]:
    """Return the column that plays each role, of those that a header has."""
    roles = _matched({_key(name): name for name in reversed(names)}, _ROLES)
    if has_edges(roles):
        return roles
    stems = {_key(split_unit(name)[0]): name for name in reversed(names)}
    clocks = {role: f"{_ROLES[role]} {more}" for role, more in _OTHER_CLOCKS.items()}
    for role, name in _matched(stems, clocks).items():
        if role == "time" and roles.keys() & {"time", "frame"}:
            continue
        if split_unit(name)[1] != "frames":
            roles.setdefault(role, name)
        elif role in _IN_FRAMES:
            roles.setdefault(_IN_FRAMES[role], name)
    return roles


def has_edges(roles: Mapping[str, str]) -> bool:
    """Tell whether a row with these roles says when its bout starts and stops."""
    return any(pair <= roles.keys() for pair in _EDGES)


def is_vague(name: str) -> bool:
    """Tell whether only its cells can show that a column such as `event` holds behaviors."""
    return _key(name) in _VAGUE.split()


def may_be_a_flag(name: str) -> bool:
    """Tell whether a column such as `label` may be one behavior, if it holds only 1 and 0."""
    return is_vague(name) or _key(name) in ("label", "labels")


def names_classes(name: str) -> bool:
    """Tell whether the 1 and 0 of a column such as `label` may be the names of two classes."""
    return not is_vague(name) or _key(name) == "class"


def is_from_elan(roles: Mapping[str, str]) -> bool:
    """Tell whether the times are named as in ELAN's export, whose other columns are tiers."""
    return roles.get("start", "").startswith("begin time")


def split_unit(title: str) -> tuple[str, str]:
    """Split a title such as ``Start (ms)`` into its name and its unit, which may be empty."""
    words = re.split(r"[\s_()\[\]-]+", title.lower().strip(" )]"))
    if len(words) < 2 or words[-1] not in UNIT_NAMES:
        return title, ""
    return " ".join(words[:-1]).removesuffix(" in"), UNIT_NAMES[words[-1]]


def origins_of(names: list[str]) -> dict[str, str]:
    """Return the columns that tell videos, animals or scorers apart, by their word in a filter."""
    return {match[1]: name for name in names if (match := _ORIGIN.fullmatch(_key(name)))}


def _matched(by_key: dict[str, str], roles: dict[str, str]) -> dict[str, str]:
    return {
        role: by_key[key]
        for role, keys in roles.items()
        for key in reversed(keys.split())
        if key in by_key
    }


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"[ _(\[]+(s|sec|secs|seconds)[)\]]?$", "", name))
