//! Runs the examples of the manual, and follows its links.
//!
//! In a block marked `console`, a line that starts with `$` goes to a shell and one with `>` to redis-cli.
//! The lines after it are what it must print.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::prelude::*;
use crate::support::server::program;
use crate::topology::{catch_up, cluster, follow, node};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn pages() -> Vec<PathBuf> {
    let files =
        ["", "docs", "docs/guides"].into_iter().flat_map(|folder| root().join(folder).read_dir().unwrap());
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .collect()
}

/// The blocks of code in one language.
pub fn blocks(page: impl AsRef<Path>, language: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.into()))
        .collect()
}

/// Seeds are random, so a count of false positives may differ by five of its standard deviations. That
/// is the `m` or the `n - m` of a summary that starts "n items, m of them".
fn matches(shown: &str, printed: &str) -> bool {
    fn parts(line: &str) -> Option<(f64, f64, &str)> {
        let (all, rest) = line.split_once(" items, ")?;
        let (some, rest) = rest.split_once(" of them")?;
        Some((all.parse().ok().filter(|&all| all >= 100_000.0)?, some.parse().ok()?, rest))
    }
    shown == printed
        || parts(shown).zip(parts(printed)).is_some_and(|((all, some, rest), found)| {
            (all, rest) == (found.0, found.2)
                && (some - found.1).abs() <= 5.0 * (some.min(all - some) + 1.0).sqrt()
        })
}

fn run(page: &Path, servers: &[Server], replica: Option<&Server>) {
    let (folder, port) = (servers[0].path("user"), servers[0].port);
    fs::create_dir(&folder).unwrap();
    symlink(root().join("examples"), folder.join("examples")).unwrap();
    symlink(env!("CARGO_BIN_EXE_bloomline"), folder.join("bloomline")).unwrap();
    // The manual's redis-cli names no port, or 6380 for a replica.
    let (path, replica_port) = (std::env::var("PATH").unwrap(), replica.map_or(0, |it| it.port));
    let cli = program().strip_suffix("server").unwrap().to_owned() + "cli";
    let script = format!(
        "#!/bin/sh\nport={port}\n[ \"$1\" = -p ] && port={replica_port} && shift 2\nPATH='{path}' exec '{cli}' -c -p $port \"$@\""
    );
    fs::write(folder.join("redis-cli"), script).unwrap();
    fs::set_permissions(folder.join("redis-cli"), fs::Permissions::from_mode(0o755)).unwrap();

    let text = blocks(page, "console").concat().replace("\n> ", "\n$ redis-cli --no-raw ");
    for step in text.split("\n$ ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        replica.inspect(|replica| catch_up(replica, &servers[0]));
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("exec 2>&1; {line}")).current_dir(&folder);
        shell
            .env("PATH", format!("{}:{path}", folder.display()))
            .env("BLOOMLINE_URL", format!("redis://127.0.0.1:{port}"));
        let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        let [shown_lines, lines] = [shown, &printed].map(|text| text.trim_end().lines().collect::<Vec<_>>());
        let same =
            shown_lines.len() == lines.len() && shown_lines.iter().zip(&lines).all(|(a, b)| matches(a, b));
        assert!(same, "{}: {line}\nshows:\n{shown}\nprints:\n{printed}", page.display());
    }
}

#[test]
fn every_command_that_is_shown_prints_what_is_shown() {
    let pages: Vec<_> = pages().into_iter().filter(|page| !blocks(page, "console").is_empty()).collect();
    assert!(pages.len() >= 11);
    for page in pages {
        match page.file_name().unwrap().to_str().unwrap() {
            "block-list.md" => run(&page, &cluster(3), None),
            // Redis 6.2 has no functions.
            "clients.md" if !at_least(7, 0) => {}
            "clients.md" => {
                let (primary, replica) = ([node("", "")], node("", ""));
                follow(&replica, &primary[0]);
                run(&page, &primary, Some(&replica));
            }
            _ => run(&page, &[node("", "")], None),
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    for page in pages() {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}
