"""Facts as labs write them, in the forms that NWB asks for.

Each reader raises `ValueError` with advice on what to write, and never guesses.
"""

import re
from contextlib import suppress
from datetime import datetime, time
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_SPECIES = {
    "Mus musculus": ("mouse", "mice", "house mouse", "m. musculus"),
    "Rattus norvegicus": ("rat", "rats", "r. norvegicus"),
    "Meriones unguiculatus": ("mongolian gerbil",),
    "Mesocricetus auratus": ("syrian hamster", "golden hamster"),
    "Microtus ochrogaster": ("prairie vole",),
    "Cavia porcellus": ("guinea pig",),
    "Callithrix jacchus": ("common marmoset",),
    "Macaca mulatta": ("rhesus", "rhesus macaque", "rhesus monkey"),
    "Taeniopygia guttata": ("zebra finch",),
    "Danio rerio": ("zebrafish",),
    "Drosophila melanogaster": ("fruit fly", "d. melanogaster"),
}
_SEXES = {"M": ("male", "♂"), "F": ("female", "♀"), "O": ("other",), "U": ()}
_PERIODS = {
    "D": ("day", "days"),
    "W": ("wk", "wks", "week", "weeks"),
    "M": ("mo", "mos", "month", "months"),
    "Y": ("yr", "yrs", "year", "years"),
}
_MASSES = {"g": ("gram", "grams"), "kg": (), "mg": ()}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_DURATION = rf"P(?=[0-9])(?:{_NUMBER}Y)?(?:{_NUMBER}M)?(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
_DATES = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")


def species(text: str) -> str:
    """Return a Latin binomial, or an address in the NCBI taxonomy."""
    if known := _look_up(text, _SPECIES):
        return known
    if re.fullmatch(r"[A-Z][a-z]+( [a-z]+){1,2}|http://purl\S+/NCBITaxon_[0-9]+", text):
        return text
    raise ValueError("Write its Latin name, such as Mus musculus.")


def sex(text: str) -> str:
    """Return M, F, O or U."""
    if known := _look_up(text, _SEXES):
        return known
    raise ValueError("Write male, female or other.")


def age(text: str) -> str:
    """Return an ISO 8601 duration, or a range of two."""
    if re.fullmatch(rf"{_DURATION}(/({_DURATION})?)?", text.upper()):
        return text.upper()
    text = text.lower().replace(",", ".")
    if postnatal := re.fullmatch(r"(?:p|pd|pnd) ?([0-9]+)", text):
        return f"P{postnatal[1]}D"
    pattern = rf"({_NUMBER})(?: ?(?:-|\u2013|to) ?({_NUMBER}))?[ -]?([a-z]+)\.?(?:[ -]old)?"
    if (match := re.fullmatch(pattern, text)) and (unit := _look_up(match[3], _PERIODS)):
        return "/".join(f"P{number}{unit}" for number in match.groups()[:2] if number)
    raise ValueError("Write a number and its unit, such as 12 weeks.")


def weight(text: str) -> str:
    """Return a number, a space and a unit."""
    match = re.fullmatch(rf"({_NUMBER}) ?([a-z]+)", text.lower().replace(",", "."))
    if match and (unit := _look_up(match[2], _MASSES)):
        return f"{match[1]} {unit}"
    raise ValueError("Write a number and its unit, such as 24.5 g.")


def date_time(text: str) -> datetime:
    """Return a date with its time and zone if it has them. Day and month must be told apart."""
    found = set()
    with suppress(ValueError):
        found.add(datetime.fromisoformat(text))
    words = re.sub(r"[-/., ]+", " ", text)
    for day, hour in product(() if found else _DATES, ("", *_TIMES)):
        with suppress(ValueError):
            found.add(datetime.strptime(words, f"{day} {hour}".strip()))
    if len(found) != 1 or min(found).year < 1900:
        raise ValueError("Write the year first, as in 2025-03-14 or 2025-03-14 09:30.")
    return found.pop()


def time_of_day(text: str) -> time:
    """Return a time on the 24-hour clock."""
    for pattern in _TIMES:
        with suppress(ValueError):
            return datetime.strptime(text, pattern).time()
    raise ValueError("Write a time of day, such as 14:30.")


def zone(text: str) -> ZoneInfo:
    """Return a named time zone."""
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(text)
    raise ValueError("Write a zone's name, such as Europe/Berlin.")


def _look_up(text: str, table: dict[str, tuple[str, ...]]) -> str | None:
    return next((k for k, others in table.items() if text.lower() in (k.lower(), *others)), None)
