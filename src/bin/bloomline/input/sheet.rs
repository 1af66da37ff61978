//! One sheet of an xlsx workbook, as CSV.

use std::io::Cursor;

use anyhow::{Context, Result, bail};
use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};

type Workbook = Xlsx<Cursor<Vec<u8>>>;

pub fn as_csv(bytes: Vec<u8>, wanted: Option<&str>) -> Result<Vec<u8>> {
    let mut workbook =
        Xlsx::new(Cursor::new(bytes)).context("this zip file is not an xlsx workbook, or is damaged")?;
    let Some(name) = choose(&mut workbook, wanted)? else { return Ok(Vec::new()) };
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    let mut out = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    let (width, mut row, mut at) = (cells.dimensions().end.1.min(255) as usize + 1, Vec::new(), 0);
    let mut end_row = |row: &mut Vec<String>| {
        row.resize(row.len().max(width), String::new());
        out.write_record(row.drain(..))
    };
    while let Some(cell) = cells.next_cell()? {
        let ((line, column), text) = (cell.get_position(), text(cell.get_value()));
        if std::mem::replace(&mut at, line) != line && !row.is_empty() {
            end_row(&mut row)?;
        }
        if !text.is_empty() {
            row.resize(usize::from(u16::try_from(column)?), String::new());
            row.push(text);
        }
    }
    end_row(&mut row)?;
    Ok(out.into_inner()?)
}

/// A number has all its digits and no exponent, whatever the cell's format.
fn text(cell: &DataRef) -> String {
    match cell {
        DataRef::DateTime(time) if time.is_datetime() => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        DataRef::Error(_) => String::new(),
        other => Data::from(other.clone()).to_string(),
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
        let by_name = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        let sheet = by_name.or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
        return Ok(Some(
            sheet
                .with_context(|| format!("there is no sheet \"{wanted}\"; the sheets are {listed}"))?
                .name
                .clone(),
        ));
    }
    let mut chosen = None;
    for sheet in
        sheets.into_iter().filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible)
    {
        if workbook.worksheet_cells_reader(&sheet.name)?.next_cell()?.is_some()
            && chosen.replace(sheet.name).is_some()
        {
            bail!("there are several sheets; choose one with --sheet: {listed}");
        }
    }
    Ok(chosen)
}
