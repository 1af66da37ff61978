//! `bloomline save` and `bloomline restore`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use redis::cmd;

use crate::report::{self, counted};
use crate::server::staging::Staging;
use crate::server::{self, Link, Refusal, RemoteSet, facts};
use crate::set::{Kind, Set};
use crate::set_file::{Reader, Writer};

pub fn save(mut set: RemoteSet, name: &str, path: &Path) -> Result<()> {
    let (kind, all) = (set.kind(), set.facts().to_vec());
    let mut writer = Writer::create(path, kind == Kind::Deletable, set.shards())?;
    let bar = report::progress("Saving", Some(all.iter().map(|facts| facts.bytes).sum()));
    for (key, before) in set.keys.iter().zip(&all) {
        let mut source = key.clone();
        // Writes move the items of RedisBloom's cuckoo filter from one chunk to another, so a copy is dumped.
        if kind == Kind::Deletable && before.seed.is_none() {
            source = set.staging.stand_in(key);
            set.staging
                .link
                .write::<()>(key, cmd("COPY").arg(key).arg(&source))
                .with_context(|| format!("copying {key}"))?;
        }
        let (link, mut cursor) = (&mut set.staging.link, 0);
        let scan = |cursor: u64| cmd(&format!("{}.SCANDUMP", kind.family())).arg(&source).arg(cursor).clone();
        while let (next @ 1.., data) =
            link.read::<(u64, Vec<u8>)>(&source, &scan(cursor)).with_context(|| key.clone())?
        {
            writer.chunk(next, &data)?;
            bar.inc(data.len() as u64);
            cursor = next;
        }
        ensure!(
            facts::of(link, &source)?.seed == before.seed,
            "{key} was replaced while it was being saved; save it again"
        );
        writer.end_shard()?;
        set.staging.discard();
    }
    let bytes = writer.finish()?;
    drop(bar);
    report::say(format_args!("saved {name}: {}, {}", items(&set), report::size(bytes)));
    Ok(())
}

pub fn restore(url: &str, name: &str, path: &Path, replace: bool) -> Result<()> {
    let mut link = Link::connect(url)?;
    let mut reader = Reader::open(path)?;
    let old = server::find(&mut link, name, Some(reader.shards))?;
    ensure!(
        old.is_none() || replace,
        "{name} exists already; restore under another name, or overwrite it with --replace"
    );
    let (command, bar) = (
        if reader.deletable { "CF.LOADCHUNK" } else { "BF.LOADCHUNK" },
        report::progress("Restoring", Some(reader.bytes)),
    );
    let mut set = RemoteSet::stage(Staging::new(link), name, reader.shards, old, |link, key| {
        while let Some((cursor, data)) = reader.chunk()? {
            // `ChunkOutside`: a filter in RedisBloom's format grew while it was saved, and is whole without
            // the new layer. `Exists`: the header was sent again because its reply was lost.
            let harmless = [Some(Refusal::ChunkOutside), Some(Refusal::Exists)];
            match link.write::<()>(key, cmd(command).arg(key).arg(cursor).arg(&data)) {
                Err(error) if !harmless.contains(&Refusal::of(&error)) => return Err(error),
                _ => bar.inc(data.len() as u64),
            }
        }
        Ok(())
    })?;
    set.finish()?;
    drop(bar);
    report::say(format_args!("restored {name}: {}", items(&set)));
    Ok(())
}

fn items(set: &RemoteSet) -> String {
    let items = counted(set.facts().iter().map(|facts| facts.items).sum(), "item");
    format!("{items} in {}", counted(set.shards().into(), "key"))
}
