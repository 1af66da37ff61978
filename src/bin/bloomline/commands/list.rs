//! `bloomline list`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use redis::{Connection, Value, cmd};
use serde_json::json;

use crate::server::{Link, facts, reason};
use crate::set::{Facts, Kind};
use crate::{interrupt, report};

/// The keys that one SCAN looks at.
const STEP: u32 = 1000;

/// By name and number of shards, the facts of each key. One that is half-loaded has none.
type Sets = BTreeMap<(String, u32), BTreeMap<u32, Option<Facts>>>;

/// The name of a key's set, its number of shards, and the key's index among them.
fn split(key: &str) -> (&str, u32, u32) {
    let shard = || {
        let (name, suffix) = key.rsplit_once(':')?;
        let (index, shards) = suffix.split_once("-of-")?;
        Some((name, shards.parse().ok()?, index.parse().ok()?))
            .filter(|&(_, shards, index)| shards > 1 && index < shards)
    };
    shard().unwrap_or((key, 1, 0))
}

fn scan(connection: &mut Connection, sets: &mut Sets) -> Result<()> {
    for (type_name, family) in facts::TYPES {
        let mut cursor = Some(0);
        while let Some(from) = cursor {
            interrupt::check()?;
            let step =
                cmd("SCAN").arg(from).arg("COUNT").arg(STEP).arg("TYPE").arg(type_name).query(connection);
            let (next, keys): (u64, Vec<Vec<u8>>) = step.map_err(|error| reason(&error))?;
            cursor = (next > 0).then_some(next);
            let mut questions = redis::pipe();
            keys.iter().for_each(|key| _ = questions.add_command(facts::command(family, key)));
            let replies: Vec<Value> =
                if keys.is_empty() { Vec::new() } else { questions.ignore_errors().query(connection)? };
            for (key, reply) in keys.iter().zip(replies) {
                let key = String::from_utf8_lossy(key);
                let (name, shards, index) = split(&key);
                sets.entry((name.into(), shards))
                    .or_default()
                    .insert(index, facts::parse(family, reply).ok());
            }
        }
    }
    Ok(())
}

/// The shards as one filter. Each item is looked up in one of them, so their error rates average.
fn total(shards: &[Facts]) -> Option<Facts> {
    let sum = |figure: fn(&Facts) -> u64| shards.iter().map(figure).sum();
    Some(Facts {
        current_error: shards.iter().map(|it| it.current_error).sum::<f64>() / shards.len() as f64,
        items: sum(|it| it.items),
        capacity: sum(|it| it.capacity),
        layers: shards.iter().map(|it| it.layers).max()?,
        bytes: sum(|it| it.bytes),
        ..*shards.first()?
    })
}

/// Why a set is worth rebuilding.
fn flaw(total: Option<Facts>, is_complete: bool) -> Option<&'static str> {
    let Some(total) = total.filter(|_| is_complete) else { return Some("incomplete") };
    let is_roomy = total.kind == Kind::Plain && total.bytes > 1 << 20 && total.items < total.capacity / 10;
    [
        (total.current_error > total.error, "over its error rate"),
        (total.layers > 1, "outgrown"),
        (is_roomy, "mostly empty"),
    ]
    .into_iter()
    .find_map(|(applies, flaw)| applies.then_some(flaw))
}

pub fn run(link: &Link, as_json: bool) -> Result<()> {
    let mut sets = Sets::new();
    link.each_primary()?.iter_mut().try_for_each(|connection| scan(connection, &mut sets))?;
    let (mut table, mut objects) = (Table::new(), Vec::new());
    table.load_style(presets::NOTHING);
    table.set_header([
        "NAME", "KIND", "SHARDS", "ITEMS", "CAPACITY", "SIZE", "LAYERS", "ERROR", "NOW", "REBUILD",
    ]);
    for ((name, shards), found) in sets {
        let whole: Vec<_> = found.into_values().flatten().collect();
        let total = total(&whole);
        let flaw = flaw(total, whole.len() == shards as usize);
        let kind = total.map(|it| match it.kind {
            Kind::Plain => "plain",
            Kind::Window(_) => "window",
            Kind::Deletable => "deletable",
            Kind::Distinct => "distinct",
        });
        if as_json {
            objects.push(json!({
                "name": name, "kind": kind, "shards": shards, "window": total.and_then(|it| it.kind.window()),
                "items": total.map(|it| it.items), "capacity": total.map(|it| it.capacity), "bytes": total.map(|it| it.bytes),
                "layers": total.map(|it| it.layers), "error": total.map(|it| it.error),
                "current_error": total.map(|it| it.current_error), "rebuild": flaw,
            }).to_string());
            continue;
        }
        let figures = total.map_or_else(Default::default, |it| {
            let [items, capacity, layers] =
                [it.items, it.capacity, it.layers].map(|figure| figure.to_string());
            [
                items,
                capacity,
                report::size(it.bytes).to_string(),
                layers,
                report::rate(it.error),
                report::rate(it.current_error),
            ]
        });
        let start = [report::plain(&name), kind.unwrap_or_default().into(), shards.to_string()];
        table.add_row(start.into_iter().chain(figures).chain([flaw.unwrap_or_default().into()]));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table
        .column_iter_mut()
        .take(9)
        .skip(2)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let text = if as_json { format!("[{}]", objects.join(",\n ")) } else { table.trim_fmt() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
