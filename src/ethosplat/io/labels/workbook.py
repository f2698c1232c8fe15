"""Excel workbooks, as the text that each sheet would be if it were saved with tabs."""

import csv
import io
import re
import warnings
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ethosplat.errors import InputError
from ethosplat.io.table import opening

_UNPACKED_MB = 100


def read_sheets(path: Path) -> dict[str, str]:
    """Return each sheet's text by its name."""
    from openpyxl import load_workbook

    with opening(path):
        content = io.BytesIO(path.read_bytes())
    try:
        if sum(member.file_size for member in ZipFile(content).infolist()) > _UNPACKED_MB * 1e6:
            raise ValueError(f"it unpacks to over {_UNPACKED_MB} MB, the limit")
        with warnings.catch_warnings(action="ignore"):  # Of styles, which do not matter here.
            book = load_workbook(content, read_only=True, data_only=True)
            return {sheet.title: _text(sheet) for sheet in book.worksheets}
    except Exception as error:  # A damaged workbook raises errors of many libraries.
        raise InputError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it again, or as CSV."
        ) from None


def _text(sheet: Any) -> str:
    text = io.StringIO()
    sheet.reset_dimensions()  # Some programs state too small a size.
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_spelled, row) for row in sheet.iter_rows())
    return text.getvalue()


def _spelled(cell: Any) -> Any:
    """Return a cell's value. A time has the parts that the cell shows, and any that it hides."""
    value = cell.value
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if not isinstance(value, timedelta):
        return value
    if value.days < 0:
        return value.total_seconds()
    minutes, seconds = divmod(value.total_seconds(), 60)
    hours, minutes = divmod(int(minutes), 60)
    shown = re.sub(r'"[^"]*"|\[\$[^]]*]', "", cell.number_format.lower())
    if "s" not in shown and not seconds:
        return f"{hours}h{minutes:02}"  # Typing 0:05 for five seconds gives this too.
    lead = f"{hours}:{minutes:02}" if "h" in shown else 60 * hours + minutes
    return f"{lead}:{seconds:09.6f}"
