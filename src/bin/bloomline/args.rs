//! The command line. The comments on the fields are the program's help.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use bloomline::base::error::Error;
use bloomline::base::parse;
use bloomline::sketch::filter::params;
use clap::{Args, Parser, Subcommand};

/// As many as a cluster has slots.
pub const MOST_SHARDS: u32 = 16384;

/// Loads files of items into Bloomline filters, and checks other files against them.
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// A server, a Sentinel, or any node of a cluster: redis://[user:password@]host[:port][/db], rediss://... or unix:///path
    #[arg(
        long,
        global = true,
        env = "BLOOMLINE_URL",
        hide_env_values = true,
        default_value = "redis://127.0.0.1:6379"
    )]
    pub url: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add the items of files to a set, which is created if needed
    Add {
        #[command(flatten)]
        target: Target,
        /// Lists or tables [default: standard input]
        files: Vec<PathBuf>,
        #[command(flatten)]
        reading: Reading,
        /// Build the set anew, and swap it in when it is complete
        #[arg(long)]
        replace: bool,
        #[arg(long, requires = "replace", help = FORCE)]
        force: bool,
    },
    /// Build a set anew from what a command prints, and keep every write that is made meanwhile
    Rebuild {
        #[command(flatten)]
        target: Target,
        /// The command that prints all the items, with its arguments
        #[arg(last = true, required = true, value_name = "COMMAND")]
        export: Vec<OsString>,
        /// How far apart an application's write to its database and its write to the set may be
        #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
        settle: Duration,
        #[arg(long, help = FORCE)]
        force: bool,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print the items or rows of a file that are probably in a set
    Check {
        #[command(flatten)]
        target: Target,
        /// A list or a table [default: standard input]
        #[arg(value_name = "FILE")]
        list: Option<PathBuf>,
        #[command(flatten)]
        reading: Reading,
        /// Print those that are certainly not in it instead
        #[arg(long)]
        absent: bool,
    },
    /// Take the items of a file out of a deletable set. They must have been added
    Remove {
        #[command(flatten)]
        target: Target,
        /// A list or a table [default: standard input]
        #[arg(value_name = "FILE")]
        list: Option<PathBuf>,
        #[command(flatten)]
        reading: Reading,
        /// Go on although the set lacks some of the items, each of which may take a member out
        #[arg(long)]
        force: bool,
    },
    /// Copy a whole set from the server into one file
    Save { name: String, file: PathBuf },
    /// Copy a saved set to the server
    Restore {
        name: String,
        file: PathBuf,
        /// Overwrite a set of that name
        #[arg(long)]
        replace: bool,
        #[arg(long, requires = "replace", help = FORCE)]
        force: bool,
    },
    /// Show the server's filters and sets, and which are worth rebuilding
    List(Listing),
}

#[derive(Args)]
pub struct Listing {
    /// Only the sets whose names match, as in KEYS
    #[arg(value_parser = pattern)]
    pub pattern: Option<String>,
    /// Only the sets that need care. Fail if there are any
    #[arg(long)]
    pub problems: bool,
    /// Print a JSON array
    #[arg(long, conflicts_with = "prometheus")]
    pub json: bool,
    /// Print metrics in Prometheus's text format
    #[arg(long)]
    pub prometheus: bool,
}

const FORCE: &str =
    "Replace the set even by one with under half of its items, or with another number of shards";

/// A set, and what is said about it. That describes a new set, and must be true of one that exists.
#[derive(Args)]
pub struct Target {
    /// The set's key. Its shards are NAME:0-of-N and so on
    pub name: String,
    /// Work on a saved set, with no server
    #[arg(long, value_name = "SET.bloom")]
    pub file: Option<PathBuf>,
    /// The items that the set expects, such as 2e7 [default: a fifth more than the files have, or a million for a pipe]
    #[arg(long, value_parser = capacity, help_heading = SHAPE)]
    pub capacity: Option<u64>,
    /// The rate of false positives [default: 0.01, the server's for a deletable set, 1e-12 for a distinct one]
    #[arg(long, value_parser = error_rate, help_heading = SHAPE)]
    pub error: Option<f64>,
    /// The keys that the set is spread over. auto is the fewest that suit the cluster [default: 1]
    #[arg(long, value_name = "NUMBER|auto", value_parser = shards, help_heading = SHAPE)]
    pub shards: Option<Shards>,
    /// Forget each item this long after it was last added
    #[arg(long, value_name = "SECONDS", value_parser = window, conflicts_with_all = ["deletable", "distinct"], help_heading = SHAPE)]
    pub window: Option<NonZeroU32>,
    /// Allow items to be removed
    #[arg(long, help_heading = SHAPE)]
    pub deletable: bool,
    /// Allow items to be removed, and hold each once, so that any file can be sent again
    #[arg(long, help_heading = SHAPE)]
    pub distinct: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shards {
    Auto,
    Number(u32),
}

const SHAPE: &str = "For a new set";

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Read a table, and take the items from this column. The first is 1
    #[arg(long, value_name = "NAME|NUMBER")]
    pub column: Option<String>,
    /// What divides a table's cells: one character, tab, or space for any run of blanks
    #[arg(long, value_name = "SIGN", value_parser = delimiter)]
    pub delimiter: Option<Delimiter>,
    /// What starts a comment, which runs to the end of its line
    #[arg(long, value_name = "SIGN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub comment: Option<String>,
    /// The first row is a header, where that is not clear
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// The first row has an item, where that is not clear
    #[arg(long)]
    pub no_header: bool,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME|NUMBER")]
    pub sheet: Option<String>,
    /// Take items as they are: trim nothing, and refuse nothing that looks damaged
    #[arg(long)]
    pub exact: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    Sign(char),
    Blanks,
}

fn delimiter(text: &str) -> Result<Delimiter, &'static str> {
    match (text, text.parse()) {
        ("space", _) => Ok(Delimiter::Blanks),
        ("tab" | "\\t", _) => Ok(Delimiter::Sign('\t')),
        (_, Ok(sign)) if !"\"\r\n".contains(sign) => Ok(Delimiter::Sign(sign)),
        _ => Err("give tab, space, or one character that is not a quote"),
    }
}

fn capacity(text: &str) -> Result<u64, String> {
    let items = parse::whole(text.replace('_', "").as_bytes())
        .ok_or("give a whole number, such as 20000000 or 2e7")?;
    params::check_capacity(items).map_err(reason)
}

fn shards(text: &str) -> Result<Shards, String> {
    match text.parse() {
        Ok(number @ 1..=MOST_SHARDS) => Ok(Shards::Number(number)),
        _ if text.eq_ignore_ascii_case("auto") => Ok(Shards::Auto),
        _ => Err(format!("give auto, or a number from 1 to {MOST_SHARDS}")),
    }
}

fn pattern(text: &str) -> Result<String, &'static str> {
    redis::parse_redis_url(text)
        .filter(|_| text.contains("://"))
        .map_or(Ok(text.into()), |_| Err("a URL goes after --url"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 5 or 0.5")
}

fn error_rate(text: &str) -> Result<f64, String> {
    let rate = params::parse_error_rate(text.as_bytes())
        .or(Err("give a fraction between 0 and 1, such as 0.01 for 1%"))?;
    params::check_error_floor(rate).map_err(reason)
}

fn window(text: &str) -> Result<NonZeroU32, String> {
    params::parse_window(text.as_bytes()).map_err(reason)
}

fn reason(error: Error) -> String {
    error.reason()
}
