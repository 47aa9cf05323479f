"""Reading and writing tables as spreadsheets save and open them.

- The header is the first of 100 lines that names the required columns, in any letter case. Empty rows and repeats of it
  are passed over.
- The sheet is the first visible one with such a header. A second with the same columns is refused.
- Text is UTF-8, UTF-16 with its byte order mark, or Windows-1252. Other scripts' code pages are refused.
- A number has a decimal point or comma. `1,250` is refused, since its comma may mark thousands.
- `NA`, `n/a`, `#N/A`, `nan`, `null`, `unknown`, `?` and a dash are empty cells.
- An age is in years, also as `067Y`, and 0 is unknown. A sex is `f` or `m`, also spelt out, but not a number.
- A table may have 20 MB, and a sheet 5 million cells.
"""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *WORKBOOK_SUFFIXES)
_WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_LIMIT_MB, _LIMIT_CELLS = 20, 5_000_000
_HEADER_WITHIN = 100  # lines
_SEPARATORS = ",;\t|"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # apostrophes too, so that reading can undo exactly what writing added
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# What ftfy lets pass of other scripts that were read as Western text: Иванов as Èâàíîâ, and 山田 as ŽR“c.
_OTHER_SCRIPT = re.compile(r"\b[À-ÿ]{3,}\b|\w[‚ƒ„†‡ˆ‰‹“”•˜›]\w")
_SAVE_AS = 'save it as "CSV UTF-8" or as .xlsx'
_BLANKS = ("", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "unknown")

_Lines = Iterator[tuple[int, list[str]]]
_Rows = list[tuple[int, dict[str, str]]]


def column_name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").replace("\ufeff", "").split())


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or says so as people, R, pandas and databases do."""
    return cell.strip().lower() in _BLANKS


def parse_number(text: str, subject: str) -> float:
    """A cell with a decimal point or comma. `subject` starts the refusal, as in "The age of case 7"."""
    plain = text.strip().replace("\N{MINUS SIGN}", "-")
    if _THOUSANDS.fullmatch(plain):
        raise RefusedInput(f"{subject} is {text!r}, whose comma may mark decimals or thousands; use a point, or none.")
    if not _NUMBER.fullmatch(plain):
        raise RefusedInput(f"{subject} must be a number, not {text!r}.")
    return float(plain.replace(",", "."))


def read_table(path: Path | str, required: Iterable[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and filled cells. The header is the first line that names the `required` columns."""
    path, required = Path(path), list(required)
    try:
        if not path.is_file():
            raise RefusedInput(f"The table {'is a folder' if path.is_dir() else 'does not exist'}; give its file.")
        if path.stat().st_size > _LIMIT_MB * 1e6:
            raise RefusedInput(f"The table is larger than the limit of {_LIMIT_MB} MB.")
        data = path.read_bytes()
        # By content: hospital systems export text as .xls, and people rename workbooks to .csv.
        rows = (_workbook_rows if data.startswith(_WORKBOOK_SIGNATURES) else _text_rows)(data, set(required))
    except OSError as error:
        raise RefusedInput(f"The table cannot be read ({error.strerror}).") from error
    except csv.Error as error:
        raise RefusedInput(f"The table is not valid CSV ({error}).") from error
    if rows is None:
        raise RefusedInput(f"The table has no header with the columns {', '.join(required)}.")
    return rows


def _text_rows(data: bytes, required: set[str]) -> _Rows | None:
    # Not a statistical detector: on a few short names, those misread even valid UTF-8.
    from ftfy import badness, guess_bytes

    try:
        text, encoding = guess_bytes(data)
    except UnicodeDecodeError as error:
        raise RefusedInput("The table is truncated or damaged.") from error
    if "\0" in text.rstrip("\0"):
        raise RefusedInput(f"The table holds NUL bytes, so it is neither text nor a workbook; {_SAVE_AS}.")
    if not encoding.startswith("utf") and (badness.is_bad(text) or _OTHER_SCRIPT.search(text)):
        raise RefusedInput(f"The table is neither Unicode nor Western European text; {_SAVE_AS}.")
    lines = io.StringIO(text.removeprefix("\ufeff").rstrip("\0\x1a"), newline="").readlines()
    for start, separator in itertools.product(range(min(len(lines), _HEADER_WITHIN)), _SEPARATORS):
        first = csv.reader(lines[start : start + _HEADER_WITHIN], delimiter=separator, skipinitialspace=True)
        if required <= set(map(column_name, next(first))):
            records = _records(lines, start, separator)
            return _rows(list(map(column_name, next(records)[1])), records)
    return None


def _records(lines: list[str], start: int, separator: str) -> _Lines:
    # The extra last line reveals a quote that is never closed, which would quietly swallow every row after it.
    reader, first = csv.reader([*lines[start:], "\n"], delimiter=separator, skipinitialspace=True), start + 1
    for cells in reader:
        if cells and start + reader.line_num > len(lines):
            raise RefusedInput(f"Line {first} of the table opens a quotation mark that is never closed.")
        yield first, cells
        first = start + reader.line_num + 1


def _workbook_rows(data: bytes, required: set[str]) -> _Rows | None:
    tables = [(name, *table) for name, lines in _sheets(data) if (table := _table_in(lines, required))]
    if not tables:
        return None
    name, header, lines = tables[0]
    if others := [other for other, columns, rows in tables[1:] if columns == header and _rows(columns, rows)]:
        raise RefusedInput(f"The sheets {name!r} and {others[0]!r} have the same columns; put the rows in one sheet.")
    return _rows(header, lines)


def _sheets(data: bytes) -> Iterator[tuple[str, list[list[str]]]]:
    """The name and the cells of each sheet that is not hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in [info.name for info in book.sheets_metadata if info.visible == SheetVisibleEnum.Visible]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if math.prod(last + 1 for last in sheet.end or ()) > _LIMIT_CELLS:
                raise RefusedInput(f"The sheet {name!r} spans more than the limit of {_LIMIT_CELLS:,} cells.")
            rows = sheet.to_python(skip_empty_area=False)
            yield name, [[f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    except CalamineError as error:
        raise RefusedInput("The workbook is damaged or has a password; save it as CSV.") from error


def _table_in(lines: list[list[str]], required: set[str]) -> tuple[list[str], _Lines] | None:
    for start, cells in enumerate(lines[:_HEADER_WITHIN], 1):
        if required <= set(header := list(map(column_name, cells))):
            return header, enumerate(lines[start:], start + 1)
    return None


def _rows(header: list[str], lines: _Lines) -> _Rows:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise RefusedInput(f"The table has two columns called {repeated[0]}.")
    rows = []
    for number, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise RefusedInput(f"Line {number} of the table has more cells than its header.")
        row = {name: _unguarded(cell) for name, cell in zip(header, cells, strict=False) if name and cell.strip()}
        if row and [column_name(cell) for cell in cells] != header:  # files that were joined repeat their header
            rows.append((number, row))
    return rows


def _unguarded(cell: str) -> str:
    return (cell.removeprefix("'") if _FORMULA.match(cell) else cell).strip()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV that Excel opens as UTF-8. Text that it would run as a formula gets an apostrophe; None is an empty cell."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
            for row in (columns, *rows)
        )


def write_rows(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> None:
    """As `write_table`, for cells by column. The columns are by default those of all rows."""
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    write_table(path, columns, ([row.get(column) for column in columns] for row in rows))
