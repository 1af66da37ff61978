//! What the program says on standard error: summaries, failures and progress.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::error::ErrorKind;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Prints one line. Control characters are escaped, and passwords are left out.
pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", plain(&without_passwords(&text.to_string())));
}

/// Marks that take no room, or that change the direction of the text after them.
pub fn is_invisible(it: char) -> bool {
    matches!(it, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The text with its control characters and invisible marks escaped, so that it cannot steer a terminal.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(
            |it| {
                if it.is_control() || is_invisible(it) { it.escape_default().to_string() } else { it.into() }
            },
        )
        .collect()
}

/// A URL that was typed in the wrong place would be quoted as a name or a file.
fn without_passwords(text: &str) -> String {
    let mut text = text.to_owned();
    for word in std::env::args_os().filter_map(|word| word.into_string().ok()) {
        if let Some((_, secret)) = word.split_once("://").filter(|(_, rest)| rest.contains(['@', '?'])) {
            text = text.replace(secret, "...");
        }
    }
    text
}

/// Prints the help that was asked for, or what is wrong with the command line.
pub fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = without_passwords(&error.to_string());
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    say(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ").replacen(
        "error:",
        "bloomline:",
        1,
    ));
    ExitCode::from(2)
}

/// A bar for a number of bytes, which is shown only on a terminal.
pub fn progress(verb: &'static str, bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} {bytes}, {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    bar.with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear)
}

/// "1 item" or "2 items".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> impl Display {
    bytesize::ByteSize(bytes).display().si()
}

/// An error rate to two significant digits.
pub fn rate(rate: f64) -> String {
    format!("{:?}", format!("{rate:.1e}").parse().unwrap_or(rate))
}
