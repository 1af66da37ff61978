//! The three forms of `list`'s output. Each takes the sets a page at a time.

use std::io::{self, BufWriter, Seek, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde_json::json;
use tempfile::SpooledTempFile;

use super::entry::Entry;
use crate::report;

pub trait Printer {
    fn page(&mut self, entries: &[Entry]) -> Result<()>;

    /// `answered` tells for each primary whether all its keys were read.
    fn end(&mut self, _answered: &[(&str, bool)]) -> Result<()> {
        Ok(())
    }
}

pub struct Columns {
    pub is_cluster: bool,
    pub has_started: bool,
}

impl Printer for Columns {
    fn page(&mut self, entries: &[Entry]) -> Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        let titles = ["NAME", "KIND", "SHARDS", "ITEMS", "CAPACITY", "SIZE", "LAYERS", "ERROR", "NOW"];
        table.set_header(titles.into_iter().chain(self.is_cluster.then_some("NODES")).chain(["REBUILD"]));
        for entry in entries {
            let start =
                [entry.escaped_name(), entry.kind().unwrap_or_default().into(), entry.shards().to_string()];
            let figures = entry.total.map_or_else(Default::default, |it| {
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
            let nodes = self
                .is_cluster
                .then(|| entry.on_nodes.iter().map(u32::to_string).collect::<Vec<_>>().join("+"));
            table.add_row(
                start
                    .into_iter()
                    .chain(figures)
                    .chain(nodes)
                    .chain([entry.flaw().unwrap_or_default().into()]),
            );
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table
            .column_iter_mut()
            .take(9)
            .skip(2)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        let (mut out, skipped) =
            (BufWriter::new(io::stdout()), std::mem::replace(&mut self.has_started, true).into());
        table.lines().skip(skipped).try_for_each(|line| writeln!(out, "{}", line.trim_end()))?;
        Ok(out.flush()?)
    }
}

pub struct Json {
    /// The addresses of a cluster's primaries.
    pub nodes: Option<Vec<String>>,
    pub has_started: bool,
}

impl Printer for Json {
    fn page(&mut self, entries: &[Entry]) -> Result<()> {
        let mut out = BufWriter::new(io::stdout());
        for entry in entries {
            let total = entry.total;
            let mut object = json!({
                "name": entry.shown_name(), "kind": entry.kind(), "shards": entry.shards(),
                "window": total.and_then(|it| it.kind.window()), "items": total.map(|it| it.items),
                "capacity": total.map(|it| it.capacity), "bytes": total.map(|it| it.bytes),
                "layers": total.map(|it| it.layers), "error": total.map(|it| it.error),
                "current_error": total.map(|it| it.current_error), "rebuild": entry.flaw(),
            });
            if let Some(nodes) = &self.nodes {
                object["nodes"] = nodes.iter().zip(entry.on_nodes.clone()).collect();
            }
            let mut text = object.to_string();
            while let Some(mark) = text.chars().find(|&it| it.is_control() || report::is_invisible(it)) {
                text = text.replace(mark, &format!("\\u{:04x}", u32::from(mark)));
            }
            write!(
                out,
                "{}{text}",
                if std::mem::replace(&mut self.has_started, true) { ",\n " } else { "[" }
            )?;
        }
        Ok(out.flush()?)
    }

    fn end(&mut self, _: &[(&str, bool)]) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}]", if self.has_started { "" } else { "[" })?)
    }
}

/// The name of a metric after `bloomline_`, its help, and its value.
type Metric = (&'static str, &'static str, fn(&Entry) -> Option<f64>);

const METRICS: [Metric; 8] = [
    ("items", "Items in the set.", |it| Some(it.total?.items as f64)),
    ("capacity", "Items that its present layers hold.", |it| Some(it.total?.capacity as f64)),
    ("size_bytes", "Its memory.", |it| Some(it.total?.bytes as f64)),
    ("layers", "The most layers of any shard. Over 1, it has outgrown its capacity.", |it| {
        Some(it.total?.layers as f64)
    }),
    ("error_rate", "The requested rate of false positives.", |it| Some(it.total?.error)),
    ("current_error_rate", "The estimated rate of false positives.", |it| Some(it.total?.current_error)),
    ("missing_shards", "Shards that are missing or half-loaded.", |it| Some(it.missing() as f64)),
    ("needs_care", "1 if bloomline list --problems shows it.", |it| Some(it.flaw().is_some().into())),
];

/// The lines of each metric must stand together, so they wait in temporary files.
pub struct Prometheus([BufWriter<SpooledTempFile>; METRICS.len()]);

impl Default for Prometheus {
    fn default() -> Self {
        Self(METRICS.map(|_| BufWriter::new(SpooledTempFile::new(1 << 20))))
    }
}

fn label(text: &str) -> String {
    report::plain(text).replace('\\', "\\\\").replace('"', "\\\"")
}

fn heading(name: &str, help: &str) -> String {
    format!("# HELP bloomline_{name} {help}\n# TYPE bloomline_{name} gauge\n")
}

impl Printer for Prometheus {
    fn page(&mut self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            let (set, kind, shards) =
                (label(&entry.escaped_name()), entry.kind().unwrap_or_default(), entry.shards());
            for (out, (name, _, value)) in self.0.iter_mut().zip(METRICS) {
                let Some(value) = value(entry) else { continue };
                writeln!(
                    out,
                    "bloomline_{name}{{name=\"{set}\",kind=\"{kind}\",shards=\"{shards}\"}} {value}"
                )?;
            }
        }
        Ok(())
    }

    fn end(&mut self, answered: &[(&str, bool)]) -> Result<()> {
        let mut out = BufWriter::new(io::stdout());
        for (lines, (name, help, _)) in self.0.iter_mut().zip(METRICS) {
            lines.rewind()?;
            out.write_all(heading(name, help).as_bytes())?;
            io::copy(lines.get_mut(), &mut out)?;
        }
        out.write_all(heading("node_up", "1 if the primary answered.").as_bytes())?;
        for &(node, is_up) in answered {
            writeln!(out, "bloomline_node_up{{node=\"{}\"}} {}", label(node), u8::from(is_up))?;
        }
        Ok(out.flush()?)
    }
}
