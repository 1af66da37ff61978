//! The file that holds a whole set. Numbers are little-endian.
//!
//! ```text
//! "bloomset", version (1), 1 if deletable or 0 (1), shards (4)
//! for each shard:  { cursor (8), length (4), chunk }...,  a cursor of 0 (8)
//! XXH3-64 of all the above (8)
//! ```
//!
//! The cursors and chunks are those of BF.SCANDUMP or CF.SCANDUMP.

use std::fs::{File, Permissions};
use std::io::{BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3Default;

use crate::args::MOST_SHARDS;
use crate::interrupt;

const MAGIC: &[u8; 8] = b"bloomset";
const VERSION: u8 = 1;
const LONGEST_CHUNK: u32 = 64 << 20;
const DAMAGED: &str = "the file is damaged or cut short";

/// The file that a path leads to through any links, which need not exist yet, and its folder.
pub fn resolve(path: &Path) -> (PathBuf, PathBuf) {
    let folder_of = |path: &Path| {
        path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
    };
    let links = std::iter::successors(Some(path.to_owned()), |link| {
        Some(folder_of(link).join(link.read_link().ok()?))
    });
    // Links may form a loop.
    let file = links.take(40).last().unwrap_or_default();
    let folder = folder_of(&file);
    (file, folder)
}

/// Writes beside the path, so that an old file stays until the new one is complete.
pub struct Writer {
    out: BufWriter<NamedTempFile>,
    checksum: Xxh3Default,
    path: PathBuf,
    folder: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, deletable: bool, shards: u32) -> Result<Self> {
        let create = || {
            // A link stays a link.
            let (path, folder) = resolve(path);
            let file =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&folder)?;
            if path.try_exists()? {
                let (old, mut start) = (path.metadata()?, Vec::new());
                ensure!(old.is_file(), "this is not a regular file");
                File::open(&path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
                ensure!(MAGIC.starts_with(&start), "this is not a saved set, so it is not overwritten");
                // Only root can give a file away. Any member of its group can keep that.
                fchown(&file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(&file, None, Some(old.gid())))
                    .context("the new file cannot be given the old one's owner or group")?;
                file.as_file().set_permissions(old.permissions())?;
            }
            Ok(Self { out: BufWriter::new(file), checksum: Xxh3Default::new(), path, folder })
        };
        let mut writer: Self = create().with_context(|| path.display().to_string())?;
        writer.put(&[MAGIC, &[VERSION, deletable.into()], &shards.to_le_bytes()])?;
        Ok(writer)
    }

    fn put(&mut self, parts: &[&[u8]]) -> Result<()> {
        for part in parts {
            self.checksum.update(part);
            self.out.write_all(part).with_context(|| self.path.display().to_string())?;
        }
        interrupt::check()
    }

    pub fn chunk(&mut self, cursor: u64, data: &[u8]) -> Result<()> {
        self.put(&[&cursor.to_le_bytes(), &u32::try_from(data.len())?.to_le_bytes(), data])
    }

    pub fn end_shard(&mut self) -> Result<()> {
        self.put(&[&0u64.to_le_bytes()])
    }

    /// Puts the file in its place, and returns its size.
    pub fn finish(mut self) -> Result<u64> {
        self.put(&[&self.checksum.digest().to_le_bytes()])?;
        let finish = || -> Result<u64> {
            let file = self.out.into_inner()?;
            file.as_file().sync_all()?;
            let bytes = file.persist(&self.path)?.metadata()?.len();
            // The rename outlasts a crash only once the folder is on the disk.
            Ok(File::open(&self.folder)?.sync_all().map(|()| bytes)?)
        };
        finish().with_context(|| self.path.display().to_string())
    }
}

pub struct Reader {
    input: BufReader<File>,
    checksum: Xxh3Default,
    pub deletable: bool,
    pub shards: u32,
    pub bytes: u64,
}

impl Reader {
    /// Checks the whole file before it returns.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut reader = Self::start(File::open(path)?)?;
            for _ in 0..reader.shards {
                while reader.chunk()?.is_some() {}
            }
            let checksum = reader.checksum.digest();
            ensure!(reader.take()? == checksum.to_le_bytes() && reader.input.read(&mut [0])? == 0, DAMAGED);
            reader.input.rewind()?;
            Self::start(reader.input.into_inner())
        };
        open().with_context(|| path.display().to_string())
    }

    /// Whether the set is deletable, and its shards. Only the start of the file is read.
    pub fn peek(path: &Path) -> Result<(bool, u32)> {
        let reader = File::open(path).map_err(Into::into).and_then(Self::start);
        reader.map(|it| (it.deletable, it.shards)).with_context(|| path.display().to_string())
    }

    fn start(file: File) -> Result<Self> {
        let bytes = file.metadata()?.len();
        let mut reader = Self {
            input: BufReader::new(file),
            checksum: Xxh3Default::new(),
            deletable: false,
            shards: 0,
            bytes,
        };
        ensure!(&reader.take()? == MAGIC, "this is not a set that bloomline saved");
        let [version, deletable] = reader.take()?;
        ensure!(version == VERSION, "the file is of version {version}, which this release cannot read");
        (reader.deletable, reader.shards) = (deletable == 1, u32::from_le_bytes(reader.take()?));
        ensure!((1..=MOST_SHARDS).contains(&reader.shards), DAMAGED);
        Ok(reader)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        match self.input.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!(DAMAGED),
            outcome => outcome?,
        }
        self.checksum.update(bytes);
        interrupt::check()
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// The next cursor and chunk, or `None` at the end of a shard.
    pub fn chunk(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let cursor @ 1.. = u64::from_le_bytes(self.take()?) else { return Ok(None) };
        let len = u32::from_le_bytes(self.take()?);
        ensure!(len <= LONGEST_CHUNK, DAMAGED);
        let mut data = vec![0; len as usize];
        self.fill(&mut data).map(|()| Some((cursor, data)))
    }
}
