//! Opening a file, whatever its compression and encoding.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;

pub enum Opened {
    /// UTF-16 has become UTF-8, and any other bytes are as they were.
    Text(Box<dyn BufRead>),
    Workbook(Vec<u8>),
}

/// The first bytes of the input, and all of it again.
pub fn peek<R: Read>(mut input: R, len: u64) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    input.by_ref().take(len).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

pub fn open(raw: File, bar: &ProgressBar) -> Result<Opened> {
    let (start, mut raw) = peek(bar.wrap_read(raw), 512)?;
    let bytes: Box<dyn Read> = match infer::get(&start).map(|kind| kind.extension()) {
        Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(raw)),
        Some("zst") => Box::new(zstd::Decoder::new(raw)?),
        Some("xlsx" | "zip" | "docx") => {
            let mut bytes = Vec::new();
            raw.read_to_end(&mut bytes)?;
            return Ok(Opened::Workbook(bytes));
        }
        Some("xls" | "doc" | "msi" | "ods") => {
            bail!("this kind of spreadsheet is not read; save it as xlsx or CSV")
        }
        Some(other @ ("xz" | "bz2" | "7z" | "rar" | "pdf")) if str::from_utf8(&start).is_err() => {
            bail!("this is a {other} file; give plain text, gzip, zstd or xlsx")
        }
        _ => Box::new(raw),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let (start, text) = peek(text, 512)?;
    ensure!(
        !start.contains(&0),
        "this is not text, or is UTF-16 without a byte-order mark; save it as UTF-8"
    );
    Ok(Opened::Text(Box::new(BufReader::with_capacity(256 << 10, text))))
}
