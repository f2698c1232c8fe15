"""What the columns of a label table may be called."""

import re

# Each role's names in order of preference, in lowercase and with letters and digits only.
_ROLES = {
    "behavior": "behavior behaviour behaviorname behaviors label labels annotation event type "
    "action state class",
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
# Rows that differ in one of these are of another video, animal or scorer.
ORIGINS = (
    *("observation", "video", "file", "recording", "session"),
    *("subject", "animal", "individual", "mouse"),
    *("scorer", "experimenter", "annotator", "observer", "rater", "id"),
)
_ORIGIN = re.compile(f"({'|'.join(ORIGINS)})(?:id|name)?")


def roles_of(names: list[str]) -> dict[str, str]:
    """Return the column that plays each role, of those that a header has."""
    by_key = {_key(name): name for name in reversed(names)}
    return {
        role: by_key[key]
        for role, keys in _ROLES.items()
        for key in reversed(keys.split())
        if key in by_key
    }


def origins_of(names: list[str]) -> dict[str, str]:
    """Return the columns that tell videos, animals or scorers apart, by their word in a filter."""
    return {match[1]: name for name in names if (match := _ORIGIN.fullmatch(_key(name)))}


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"[ _(\[]+(s|sec|secs|seconds)[)\]]?$", "", name))
