//! A list, which has one item on each line. Lines end in LF, CRLF or CR.

use std::io::BufRead;

use anyhow::{Result, ensure};
use bloomline::base::text;

use super::rows::{LONGEST_LINE, Rows};

pub fn read(mut input: impl BufRead, rows: &mut impl Rows) -> Result<()> {
    // `unfinished` is the start of a line that goes on in the next block. Either kind of end counts lines.
    let (mut unfinished, mut feeds, mut returns) = (Vec::new(), 0u64, 0);
    while let block @ [_, ..] = input.fill_buf()? {
        let check = |len, line: u64| {
            ensure!(len <= LONGEST_LINE, "line {} is over the limit of {LONGEST_LINE} bytes", line + 1);
            Ok(())
        };
        let mut start = 0;
        for end in text::positions(block, *b"\r\n") {
            if start == 0 {
                unfinished.extend_from_slice(&block[..end]);
                check(unfinished.len(), feeds.max(returns))?;
                rows.row(&std::mem::take(&mut unfinished), None)?;
            } else {
                rows.row(&block[start..end], None)?;
            }
            *(if block[end] == b'\n' { &mut feeds } else { &mut returns }) += 1;
            start = end + 1;
        }
        unfinished.extend_from_slice(&block[start..]);
        check(unfinished.len(), feeds.max(returns))?;
        let len = block.len();
        input.consume(len);
    }
    rows.row(&unfinished, None)
}
