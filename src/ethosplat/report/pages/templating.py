"""The pages' templates, with the filters that they use."""

import jinja2
import pandas as pd

from ethosplat.report.figures.colors import palette_color

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ethosplat.report.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "number": lambda value, spec: "n/a" if pd.isna(value) else f"{value:{spec}}",
    "count_of": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    "palette_color": palette_color,
}
