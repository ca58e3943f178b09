"""A table in each format, written by other libraries, and damage to the result."""

import csv
import datetime as dt
import io
import json

import xlsxwriter
import xlwt
from odf import opendocument, table, text


def _rows(frame):
    return [frame.columns, *frame.rows()]


def _cells(rows):
    return (
        (r, c, own) for r, row in enumerate(rows) for c, own in enumerate(row) if own is not None
    )


def xlsx(sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        book.set_properties({"created": dt.datetime(2000, 1, 1)})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, column, value in _cells(rows):
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)
    return file.getvalue()


def xls(sheets):
    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="D-MMM-YY")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for row, column, value in _cells(rows):
            sheet.write(row, column, value, *[dated] * isinstance(value, dt.date))
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(sheets):
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for row in rows:
            sheet.addElement(line := table.TableRow())
            for value in row or [None]:
                line.addElement(_ods_cell(value))
    book.write(file := io.BytesIO())
    return file.getvalue()


def _ods_cell(value):
    if isinstance(value, str):
        (cell := table.TableCell(valuetype="string")).addElement(text.P(text=value))
        return cell
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
    if isinstance(value, dt.date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat())
    return table.TableCell() if value is None else table.TableCell(valuetype="float", value=value)


def delimited(frame):
    csv.writer(file := io.StringIO()).writerows(_rows(frame))
    return file.getvalue().encode()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def json_lines(frame):
    return "".join(json.dumps(row, default=str) + "\n" for row in frame.to_dicts()).encode()


def arff(frame):
    def token(value):
        return "?" if value is None else "'" + str(value).replace("'", "\\'") + "'"

    kinds = ("numeric" if dtype.is_numeric() else "string" for dtype in frame.dtypes)
    attributes = (
        f"@attribute {token(name)} {kind}" for name, kind in zip(frame.columns, kinds, strict=True)
    )
    rows = (",".join(map(token, row)) for row in frame.rows())
    return "\n".join(["@relation table", *attributes, "@data", *rows]).encode()


WORKBOOKS = {"xlsx": xlsx, "xls": xls, "ods": ods}
FORMATS = {"csv": delimited, "parquet": parquet, "jsonl": json_lines, "arff": arff} | {
    form: lambda frame, write=write: write({"Sheet": _rows(frame)})
    for form, write in WORKBOOKS.items()
}


def mutated(content, rng):
    """With a few bytes changed, added or removed, or cut short."""
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, change = int(rng.integers(len(content))), rng.integers(6)
        byte = (
            int(rng.integers(256))
            if rng.random() < 0.4
            else rng.choice(list(b"\"',;\n\r{}[\\%-.0 \0"))
        )
        if change == 0:
            del content[at + 1 :]
        elif change == 1:
            del content[at + 1 : at + int(rng.integers(2, 20))]
        elif change == 2:
            content.insert(at, byte)
        else:
            content[at] = byte
    return bytes(content)
