//! Opening a file, whatever its compression and encoding.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;
use infer::archive;

/// The first bytes of Microsoft's older files, and of any workbook that has a password.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];

pub enum Opened {
    /// UTF-16 has become UTF-8, and any other bytes are as they were.
    Text {
        text: Box<dyn BufRead>,
        had_mark: bool,
    },
    Workbook(Vec<u8>),
}

/// The first bytes of the input, and all of it again.
pub fn peek<R: Read>(mut input: R, len: u64) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    input.by_ref().take(len).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

/// With `exact`, text is not refused for what it seems to be.
pub fn open(raw: impl Read + 'static, exact: bool) -> Result<Opened> {
    let (start, mut bytes) = peek(decompressed(raw)?, 512)?;
    if start.starts_with(b"PK\x03\x04") || start.starts_with(COMPOUND_FILE) {
        let mut workbook = Vec::new();
        return Ok(bytes.read_to_end(&mut workbook).map(|_| Opened::Workbook(workbook))?);
    }
    match infer::get(&start).map(|kind| kind.extension()) {
        _ if archive::is_tar(&start) => {
            bail!("this is a tar archive; unpack it, or pipe in what tar -xOf prints")
        }
        Some(other @ ("gz" | "zst" | "xz" | "bz2" | "7z" | "rar" | "pdf"))
            if str::from_utf8(&start).is_err() =>
        {
            bail!(
                "this is a {other} file; give a workbook, or text that is plain or compressed once with gzip or zstd"
            )
        }
        _ => {}
    }
    let had_mark = BYTE_ORDER_MARKS.iter().any(|mark| start.starts_with(mark));
    let (start, text) =
        peek(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes), 512)?;
    if let Some(kind) = other_kind_of_text(start.trim_ascii_start()).filter(|_| !exact) {
        bail!("this is {kind}, not a list or a table; if its lines are the items, give --exact");
    }
    let text: Box<dyn Read> = if exact { Box::new(text) } else { Box::new(WithoutZeros(text)) };
    Ok(Opened::Text { text: Box::new(BufReader::with_capacity(256 << 10, text)), had_mark })
}

fn decompressed(raw: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    Ok(match peek(raw, 512)? {
        (start, raw) if archive::is_gz(&start) => {
            Box::new(Gzip(Some(GzDecoder::new(BufReader::with_capacity(64 << 10, raw)))))
        }
        (start, raw) if archive::is_zst(&start) => {
            let mut decoder = zstd::Decoder::new(raw)?;
            decoder.window_log_max(31)?;
            Box::new(decoder)
        }
        (_, raw) => Box::new(raw),
    })
}

fn other_kind_of_text(start: &[u8]) -> Option<&'static str> {
    let as_json = || serde_json::from_slice::<serde_json::Value>(start);
    let starts_with = |tag: &[u8]| start.to_ascii_lowercase().starts_with(tag);
    match start {
        _ if infer::text::is_html(start) || starts_with(b"<!doctype") || starts_with(b"<html") => {
            Some("an HTML page")
        }
        [b'{', ..] if as_json().is_ok() => Some("a JSON object"),
        _ if infer::text::is_xml(start) => Some("XML"),
        _ if archive::is_rtf(start) => Some("RTF"),
        [b'[', ..] if as_json().err().is_none_or(|error| error.is_eof()) => Some("a JSON array"),
        _ => None,
    }
}

/// The members of a gzip file. Unlike flate2's own reader of them, it allows the zeros that tapes and some tools pad with.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(out)?;
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.starts_with(&[0]) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Fails at a zero byte, which UTF-16 has in each line end and text has nowhere.
struct WithoutZeros<R>(R);

impl<R: Read> Read for WithoutZeros<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(out)?;
        match memchr::memchr(0, &out[..len]) {
            None => Ok(len),
            Some(_) => Err(io::Error::other(
                "this is not text, or some of it is UTF-16 without a byte-order mark at the start; save it as UTF-8, or see --exact",
            )),
        }
    }
}
