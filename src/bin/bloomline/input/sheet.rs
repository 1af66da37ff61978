//! One sheet of a workbook: xlsx, xlsb, xls or ods.

use std::io::Cursor;
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use calamine::{
    Data, Ods, OdsError, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError, Xlsx, XlsxError,
};

use super::header::comparable;
use super::item::FORMULA_STARTS;
use super::row::Row;
use super::rows::Rows;
use super::table::Table;
use crate::args::Reading;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// A cell that has a value or a formula. A formula that was never worked out has the value `Empty`.
struct Cell {
    row: u32,
    column: usize,
    value: Data,
    /// The columns that the sheet says it has.
    width: usize,
}

pub fn read(bytes: &[u8], reading: &Reading, rows: &mut impl Rows) -> Result<()> {
    let mut workbook = open(bytes)?;
    let Some(name) = choose(&mut workbook, reading.sheet.as_deref())? else { return Ok(()) };
    let (mut table, mut row, mut least_width) = (Table::of_sheet(reading, rows), Row::default(), 0);
    let mut end_row = |row: &mut Row, width: usize| {
        (row.columns()..width.min(256)).for_each(|_| push(row, &Data::Empty));
        if row.line > 0 { table.push(row) } else { Ok(()) }
    };
    each_cell(&mut workbook, &name, |Cell { row: index, column, value, width }| {
        if row.line != u64::from(index) + 1 {
            end_row(&mut row, width)?;
            row.restart(u64::from(index) + 1);
        }
        (row.columns()..u16::try_from(column)?.into()).for_each(|_| push(&mut row, &Data::Empty));
        row.faults.extend(match &value {
            Data::Error(error) => Some((column, format!("the error {error}"))),
            Data::Empty => {
                Some((column, "a formula with no stored value; open the workbook and save it again".into()))
            }
            _ => None,
        });
        push(&mut row, &value);
        least_width = width;
        Ok(Continue(()))
    })?;
    end_row(&mut row, least_width)?;
    table.finish()
}

fn open(bytes: &[u8]) -> Result<Workbook<'_>> {
    let input = || Cursor::new(bytes);
    calamine::open_workbook_auto_from_rs(input()).or_else(|_| {
        if matches!(Xlsx::new(input()), Err(XlsxError::Password))
            || matches!(Xls::new(input()), Err(XlsError::Password))
            || matches!(Ods::new(input()), Err(OdsError::Password))
        {
            bail!("this workbook is protected by a password; save a copy without one");
        }
        bail!("this is not an xlsx workbook, nor an xls or ods one, or it is damaged; if it is a zip file, unpack it")
    })
}

/// Visits the cells row by row. Those of an xlsx file are read as they come.
fn each_cell(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(Cell) -> Result<ControlFlow<()>>,
) -> Result<()> {
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(sheet)?;
        let width = cells.dimensions().end.1 as usize + 1;
        while let Some(cell) = cells.next_cell_with_formula()? {
            let ((row, column), value) = (cell.pos, Data::from(cell.value));
            if (value != Data::Empty || cell.formula.is_some())
                && visit(Cell { row, column: column as usize, value, width })?.is_break()
            {
                break;
            }
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(sheet)?;
    let (top, left) = range.start().map_or((0, 0), |(top, left)| (top, left as usize));
    for (row, column, value) in range.used_cells() {
        let cell = Cell {
            row: top + row as u32,
            column: left + column,
            value: value.clone(),
            width: left + range.width(),
        };
        if visit(cell)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Appends a cell, also to the row's text in CSV. Text that a spreadsheet would run gets an apostrophe there.
fn push(row: &mut Row, value: &Data) {
    let text = text(value);
    let is_risky = matches!(value, Data::String(_))
        && text.bytes().next().is_some_and(|it| FORMULA_STARTS.contains(&it));
    let quote = if text.as_bytes().find_byteset(b",;\t\"\r\n").is_some() { "\"" } else { "" };
    let (comma, guard) = (if row.columns() > 0 { "," } else { "" }, if is_risky { "'" } else { "" });
    row.text.extend([comma, quote, guard, &text.replace('"', "\"\""), quote].concat().bytes());
    row.push(text.as_bytes());
}

/// A number has all its digits and no exponent, whatever the cell's format.
fn text(cell: &Data) -> String {
    match cell {
        // A time of day is stored as a fraction of the day before the first date.
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let (sign, seconds) =
                (if time.as_f64() < 0.0 { "-" } else { "" }, (time.as_f64().abs() * 86400.0).round() as u64);
            format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        // An ods file has these as 2027-01-31T09:14:00 and PT09H14M00S.
        Data::DateTimeIso(time) => time.trim_end_matches("T00:00:00").replace('T', " "),
        Data::DurationIso(time) => time.replace(['P', 'T', 'S'], "").replace(['H', 'M'], ":"),
        other => other.to_string(),
    }
}

/// The sheet that was asked for, or else the only one that is shown and has cells.
fn choose(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>> {
    let sheets = workbook.sheets_metadata().to_vec();
    let listed = sheets
        .iter()
        .zip(1..)
        .map(|(sheet, number)| format!("{number} \"{}\"", sheet.name))
        .collect::<Vec<_>>()
        .join(", ");
    if let Some(wanted) = wanted {
        let by_name =
            sheets.iter().find(|sheet| comparable(sheet.name.as_bytes()) == comparable(wanted.as_bytes()));
        let sheet = by_name.or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
        let sheet =
            sheet.with_context(|| format!("there is no sheet \"{wanted}\"; the sheets are {listed}"))?;
        return Ok(Some(sheet.name.clone()));
    }
    let mut used = Vec::new();
    for sheet in
        sheets.into_iter().filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible)
    {
        each_cell(workbook, &sheet.name, |_| {
            used.push(sheet.name.clone());
            Ok(Break(()))
        })?;
    }
    if used.len() > 1 {
        bail!("there are several sheets; choose one with --sheet: {listed}");
    }
    Ok(used.pop())
}
