"""ELAN's ``.eaf`` files, whose tiers hold annotations between numbered slots of time."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Labels, Part, checked_bout, for_each
from ethosplat.io.table import read_text


def elan_parts(path: Path) -> list[Part]:
    """Return a part for each tier that has an annotation."""
    try:
        document = ElementTree.fromstring(read_text(path))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML ({error}). Save it again in ELAN.") from None
    return [
        Part({"tier": tier.get("TIER_ID", "")}, partial(_read, path, document, tier))
        for tier in document.iter("TIER")
        if len(tier)
    ]


def _read(path: Path, document: Element, tier: Element) -> Labels:
    name, bouts = tier.get("TIER_ID", ""), []
    slots = {s.get("TIME_SLOT_ID"): s.get("TIME_VALUE", "") for s in document.iter("TIME_SLOT")}
    aligned = {a.get("ANNOTATION_ID"): a for a in document.iter("ALIGNABLE_ANNOTATION")}
    # Times count from the point of the first video that it was synchronized at.
    video = document.find("HEADER/MEDIA_DESCRIPTOR")
    origin = "0" if video is None else video.get("TIME_ORIGIN", "0")

    def read(annotation: Element) -> None:
        where = f"{path}, tier {name}, annotation {annotation.get('ANNOTATION_ID')}"
        timed = aligned.get(annotation.get("ANNOTATION_REF"), annotation)
        edges = [slots.get(timed.get(f"TIME_SLOT_REF{k}"), "") for k in (1, 2)]
        if annotation.get("PREVIOUS_ANNOTATION") or not all(map(str.isdecimal, [origin, *edges])):
            raise InputError(f"{where} has no times of its own. Align it, or choose another tier.")
        start, stop = ((int(edge) + int(origin)) / 1000 for edge in edges)
        value = annotation.findtext("ANNOTATION_VALUE", "").strip()
        bouts.append(checked_bout(where, start, stop, value or name))

    for_each(tier.iterfind("ANNOTATION/*"), read)
    return Labels(bouts)
