//! Undoing what editors and spreadsheets do to an item.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use crate::report;

/// A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
pub const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

/// A quick test that passes most of the items which [`trimmed`] and [`unwrapped`] would leave alone.
#[inline(always)]
pub fn is_clean(item: &[u8]) -> bool {
    matches!(item, [b'('..=b'<' | b'>'..=b'~', .., before_exponent, _, b'!'..=b'~'] if *before_exponent != b'+')
}

/// The item without the spaces and invisible marks around it, such as the byte-order mark of a file that was appended.
#[inline(always)]
pub fn trimmed(item: &[u8]) -> &[u8] {
    let is_plain = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_plain(item.first()) && is_plain(item.last()) {
        item
    } else {
        item.trim_with(|it| it.is_whitespace() || report::is_invisible(it))
    }
}

/// The item without the wrapping that keeps a spreadsheet from changing it. One that has been changed is an error.
pub fn unwrapped(item: &[u8]) -> Result<&[u8]> {
    match item {
        [b'=', b'"', text @ .., b'"'] if !text.contains(&b'"') => Ok(trimmed(text)),
        [b'\'', text @ ..] if text.first().is_some_and(|first| FORMULA_STARTS.contains(first)) => {
            Ok(trimmed(text))
        }
        [digits @ .., b'E' | b'e', b'+', b'0'..=b'9', b'0'..=b'9'] => {
            refuse_rounded(digits, item).map(|()| item)
        }
        _ => Ok(item),
    }
}

fn refuse_rounded(before_exponent: &[u8], item: &[u8]) -> Result<()> {
    let is_number = match before_exponent {
        [b'1'..=b'9'] => true,
        [b'1'..=b'9', b'.' | b',', fraction @ ..] => fraction.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    ensure!(
        !is_number,
        "{} is a number that a spreadsheet has rounded; export the column as text, give the workbook itself, or see --exact",
        item.as_bstr()
    );
    Ok(())
}
