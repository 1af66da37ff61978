//! Items that are sorted by shard, in the form that the bulk commands take.

/// The server skips a byte-order mark, so an item that starts like one is safe behind this.
const MARK: &[u8] = "\u{feff}".as_bytes();
/// The bytes for each shard, and for all of them. A call then takes about a millisecond.
const SHARD_BYTES: usize = 512 << 10;
const MOST_BYTES: usize = 4 << 20;
const MOST_ITEMS: usize = 1 << 18;

/// Items, each with a line feed after it.
#[derive(Clone)]
pub struct Lines {
    data: Vec<u8>,
    count: usize,
}

impl Lines {
    pub fn new(room: usize) -> Self {
        let mut data = Vec::with_capacity(room);
        data.extend(MARK);
        Self { data, count: 0 }
    }

    #[inline(always)]
    fn push(&mut self, item: &[u8]) {
        self.data.extend_from_slice(item);
        self.data.push(b'\n');
        self.count += 1;
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = MARK.len();
        memchr::memchr_iter(b'\n', &self.data)
            .map(move |end| &self.data[std::mem::replace(&mut start, end + 1)..end])
    }

    pub fn halves(&self) -> [Self; 2] {
        let mut halves = [Self::new(0), Self::new(0)];
        self.iter()
            .enumerate()
            .for_each(|(index, item)| halves[usize::from(index >= self.count / 2)].push(item));
        halves
    }
}

impl<'a> FromIterator<&'a [u8]> for Lines {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(items: I) -> Self {
        let mut lines = Self::new(0);
        items.into_iter().for_each(|item| lines.push(item));
        lines
    }
}

pub struct Batch {
    pub shards: Vec<Lines>,
    /// The header and the rows as they are to be printed, if they are kept.
    text: Option<Vec<u8>>,
    header_len: usize,
    /// The shard of each row's item, and where the row ends in `text`.
    rows: Vec<(u32, u32)>,
    crc: crc32fast::Hasher,
    items: usize,
    room: usize,
}

impl Batch {
    pub fn new(shards: u32, keep_rows: bool) -> Self {
        let room = MOST_BYTES.min(SHARD_BYTES * shards as usize);
        Self {
            shards: (0..shards).map(|_| Lines::new(room / shards as usize)).collect(),
            text: keep_rows.then(|| Vec::with_capacity(room)),
            header_len: 0,
            rows: Vec::new(),
            crc: crc32fast::Hasher::new(),
            items: 0,
            room,
        }
    }

    /// It comes before the first item.
    pub fn push_header(&mut self, header: &[u8]) {
        if let Some(text) = &mut self.text {
            text.extend(header);
            self.header_len = text.len();
        }
    }

    /// A row that has no line end gets one.
    #[inline(always)]
    pub fn push(&mut self, item: &[u8], row: &[u8]) {
        let shard = match self.shards.len() as u32 {
            1 => 0,
            shards => {
                let mut crc = self.crc.clone();
                crc.update(item);
                crc.finalize() % shards
            }
        };
        self.shards[shard as usize].push(item);
        if let Some(text) = &mut self.text {
            text.extend_from_slice(row);
            if !matches!(row, [.., b'\r' | b'\n']) {
                text.push(b'\n');
            }
            self.rows.push((shard, text.len() as u32));
        }
        (self.items, self.room) = (self.items + 1, self.room.saturating_sub(row.len() + 1));
    }

    pub fn is_full(&self) -> bool {
        self.room == 0 || self.items == MOST_ITEMS
    }

    /// Leaves an empty batch in its place.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.shards.len() as u32, self.text.is_some()))
    }

    pub fn header(&self) -> &[u8] {
        &self.text.as_deref().unwrap_or_default()[..self.header_len]
    }

    /// Each row with its line end, after the shard of its item.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let (text, mut start) = (self.text.as_deref().unwrap_or_default(), self.header_len);
        self.rows.iter().map(move |&(shard, end)| {
            (shard as usize, &text[std::mem::replace(&mut start, end as usize)..end as usize])
        })
    }

    /// The shards that have items.
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Lines)> {
        self.shards.iter().enumerate().filter(|(_, items)| items.count > 0)
    }
}
