//! `bloomline save` and `bloomline restore`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use redis::cmd;

use crate::report::{self, counted};
use crate::server::rebuild::Rebuild;
use crate::server::{self, Link, Refusal, RemoteSet, facts};
use crate::set::{self, Facts, Set};
use crate::set_file::{Reader, Writer};
use crate::shape::OldSet;

/// The server's copy of a filter that is being saved expires after this, in case the program is killed.
const COPY_SECONDS: u32 = 24 * 60 * 60;

pub fn save(mut set: RemoteSet, name: &str, path: &Path) -> Result<()> {
    let all = set.facts().to_vec();
    let mut writer = Writer::create(path, set.kind().can_delete(), set.shards())?;
    let (bar, link) =
        (report::progress("Saving", Some(all.iter().map(|facts| facts.bytes).sum())), &mut set.link);
    for (key, before) in set.keys.iter().zip(&all) {
        let mut dump = |link: &mut Link, key: &str| dump(link, key, before, &mut writer, &bar);
        // Writes move the items of RedisBloom's cuckoo filter from one chunk to another, so a copy is dumped.
        if before.kind.can_delete() && before.seed.is_none() {
            let copy = link.temporary_name(key);
            let dumped = link
                .write(key, cmd("COPY").arg(key).arg(&copy))
                .and_then(|()| link.write(key, cmd("PEXPIRE").arg(&copy).arg(COPY_SECONDS * 1000)))
                .and_then(|()| dump(link, &copy));
            dumped.and(link.write(&copy, cmd("UNLINK").arg(&copy)))
        } else {
            dump(link, key)
        }
        .with_context(|| key.clone())?;
    }
    let bytes = writer.finish()?;
    drop(bar);
    report::say(format_args!("saved {name}: {}, {}", items(&set), report::size(bytes)));
    Ok(())
}

fn dump(link: &mut Link, key: &str, before: &Facts, writer: &mut Writer, bar: &ProgressBar) -> Result<()> {
    let (command, mut cursor) = (format!("{}.SCANDUMP", before.kind.family()), 0);
    while let (next @ 1.., data) = link.read::<(u64, Vec<u8>)>(key, cmd(&command).arg(key).arg(cursor))? {
        writer.chunk(next, &data)?;
        bar.inc(data.len() as u64);
        cursor = next;
    }
    ensure!(
        facts::of(link, key)?.seed == before.seed,
        "it was replaced while it was being saved; save it again"
    );
    writer.end_shard()
}

pub fn restore(url: &str, name: &str, path: &Path, replace: bool, force: bool) -> Result<()> {
    let (mut link, (is_deletable, shards)) = (Link::connect(url)?, Reader::peek(path)?);
    let old = server::find_old(&mut link, name, Some(shards), force || !replace)?;
    ensure!(
        old.shards.is_none() || replace,
        "{name} exists already; restore under another name, or overwrite it with --replace"
    );
    old.check_shards(name, shards)?;
    let mut rebuild = Rebuild::new(&link, name, if is_deletable { "CF" } else { "BF" })?;
    let set = old.shards.into_iter().chain([shards]).try_for_each(|shards| rebuild.record(shards));
    let set = set.and_then(|()| load(&mut rebuild, link, (name, shards), path, &old));
    let set = set.map_err(|error| super::rebuild::with_standing(error, name, rebuild.swapped, shards))?;
    report::say(format_args!("restored {name}: {}", items(&set)));
    Ok(())
}

fn load(
    rebuild: &mut Rebuild,
    mut link: Link,
    (name, shards): (&str, u32),
    path: &Path,
    old: &OldSet,
) -> Result<RemoteSet> {
    let (mut reader, mut temporaries) = (Reader::open(path)?, Vec::new());
    ensure!(reader.shards == shards, "the file changed while it was being read");
    let command = if reader.deletable { "CF.LOADCHUNK" } else { "BF.LOADCHUNK" };
    let bar = report::progress("Restoring", Some(reader.bytes));
    for key in set::keys(name, shards) {
        let temporary = rebuild.create(&key, command, reader.chunk()?.context("a filter has no header")?)?;
        while let Some((cursor, data)) = reader.chunk()? {
            rebuild.check()?;
            match link.write::<()>(&temporary, cmd(command).arg(&temporary).arg(cursor).arg(&data)) {
                // `ChunkOutside`: a filter in RedisBloom's format grew while it was saved, and is whole without the new layer.
                Err(error) if Refusal::of(&error) != Some(Refusal::ChunkOutside) => {
                    return Err(error.context(key));
                }
                _ => bar.inc(data.len() as u64),
            }
        }
        temporaries.push(temporary);
    }
    let mut set = RemoteSet::open(link, temporaries)?;
    // A saved set may well be empty.
    if old.facts.iter().any(|facts| facts.items > 0) {
        old.check_items(set.facts().iter().map(|facts| facts.items).sum())?;
    }
    rebuild.swap(&mut set).map(|()| set)
}

fn items(set: &RemoteSet) -> String {
    let items = counted(set.facts().iter().map(|facts| facts.items).sum(), "item");
    format!("{items} in {}", counted(set.shards().into(), "key"))
}
