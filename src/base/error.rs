//! The errors that a client can be sent, with their texts.
//!
//! Texts that RedisBloom also has are kept to the byte, odd as some are, because clients match
//! on them. No text repeats the client's input.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
// With a tag of a whole word, a `Result` is copied in whole words. Smaller pieces stall the CPU.
#[repr(u64)]
pub enum Error {
    // Keys.
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("ERR not found")]
    NotFound,
    /// [`Self::NotFound`] in the words of one data type. Both are only for a command's own key, never for a source.
    #[error("{0}")]
    Missing(&'static str),
    #[error("ERR item exists")]
    Exists,

    // Arguments.
    /// The dispatcher adds the command's name.
    #[error("ERR wrong number of arguments")]
    Arity,
    #[error("Unknown argument received")]
    UnknownArgument,
    #[error("ERR bad error rate")]
    BadErrorRate,
    #[error("ERR error rate must be in the range (0.000000, 1.000000)")]
    ErrorRateRange,
    #[error("ERR error rate must be at least {least:e}")]
    ErrorRateTooSmall { least: f64 },
    #[error("ERR bad capacity")]
    BadCapacity,
    #[error("ERR capacity must be in the range [1, {most}]")]
    CapacityRange { most: u64 },
    #[error("ERR no expansion")]
    NoExpansion,
    #[error("ERR bad expansion")]
    BadExpansion,
    #[error("ERR expansion must be in the range [0, {most}]")]
    ExpansionRange { most: u16 },
    #[error("Nonscaling filters cannot expand")]
    NonScalingExpansion,
    #[error("Bad error rate")]
    InsertErrorRate,
    #[error("Bad capacity")]
    InsertCapacity,
    #[error("Bad expansion")]
    InsertExpansion,
    #[error("ERR SEED must be a whole number in the range [0, {}]", i64::MAX)]
    BadSeed,
    #[error("ERR WINDOW must be a whole number of seconds in the range [1, {}]", u32::MAX)]
    BadWindow,
    #[error("ERR a filter with a WINDOW grows during bursts, so it cannot be NONSCALING")]
    NonScalingWindow,
    #[error("ERR the time must be a whole number of milliseconds since 1970")]
    BadTime,
    #[error("ERR a script cannot change a window while lua-replicate-commands is no; set it to yes")]
    ClockInScript,
    #[error("ERR the call took so long that its items are about to expire; send fewer items in a call")]
    OutlastedWindow,
    #[error("Invalid information value")]
    UnknownSelector,
    #[error("ERR {0} needs the native format; RedisBloom's format has no place for it (see bf-format)")]
    NeedsNative(&'static str),

    #[error("ERR {name} must be at most {most}")]
    OverLimit { name: &'static str, most: u64 },

    // Settings.
    #[error("ERR format must be native or redisbloom")]
    BadFormat,
    #[error("ERR the value must be yes or no")]
    BadSwitch,

    // Growth.
    #[error("ERR non scaling filter is full")]
    Full,
    #[error("ERR filter has reached its limit of {0} layers; use a larger capacity or EXPANSION")]
    TooManyLayers(usize),
    #[error("ERR filter would pass the limit of {most} bytes")]
    TooLarge { most: u64 },
    #[error(
        "ERR Redis 6.2 cannot load a layer of 4 GiB or more in RedisBloom's format; use the native format, \
         or Redis 7 or later"
    )]
    LayerUnreadable,
    #[error(
        "OOM not enough memory: the filter needs {needed} bytes ({charged} as the allocator counts), and \
         maxmemory leaves it {room}"
    )]
    OverMaxmemory { needed: u64, charged: u64, room: u64 },
    #[error(
        "OOM not enough memory: the filter needs {needed} bytes, and the machine or container has {room}"
    )]
    OverMachine { needed: u64, room: u64 },
    #[error("OOM not enough memory: allocating {needed} bytes failed")]
    AllocationFailed { needed: u64 },

    // Bulk data.
    #[error("ERR say how the data is split: LINES, WIDTH n or LENGTHS lengths, and only one of them")]
    NoSplit,
    #[error("ERR WIDTH must be a positive whole number")]
    BadWidth,
    #[error("ERR the data is {length} bytes long, which WIDTH {width} does not divide")]
    UnevenWidth { length: usize, width: usize },
    #[error("ERR LENGTHS must be followed by a string that has 4 bytes for each item")]
    BadLengths,
    #[error("ERR the data is {length} bytes long, but its LENGTHS add up to {sum}")]
    UnevenLengths { length: usize, sum: u64 },
    #[error("ERR the data starts with a UTF-16 byte-order mark; save it as UTF-8")]
    Utf16,
    #[error("ERR the data's first line ends in CR alone; save it with LF or CRLF line ends")]
    BareCarriageReturns,
    #[error("ERR too many items: a call on this filter takes at most {most}; split the data")]
    TooManyItems { most: usize },
    #[error("{cause}; the first {done} items went in")]
    StoppedMidway { cause: Box<str>, refusal: Option<Refusal>, done: usize },

    // Dumps and stored data.
    #[error("Second argument must be numeric")]
    ScanCursor,
    #[error("ERR Second argument must be numeric")]
    LoadCursor,
    #[error("ERR received bad data")]
    BadData,
    #[error("ERR received bad data: {0}")]
    Damaged(&'static str),
    #[error("ERR the value is stored in encoding {0}, which this release cannot read")]
    UnknownEncoding(u64),
    #[error("ERR the filter uses the 32-bit hash of Rebloom 1.0, which Bloomline cannot read")]
    OldHash,
    #[error("ERR invalid offset - no link found")]
    ChunkOutside,
    #[error("ERR invalid chunk - Too big for current filter")]
    ChunkTooBig,
    #[error("ERR a chunk was skipped or cut short; go on with the chunk after cursor {cursor}")]
    ChunkSkipped { cursor: u64 },
    #[error("ERR the filter is not being loaded, and the chunk differs from it; delete the key first")]
    NotLoading,
    #[error("ERR the filter is only partly loaded; go on with {family}.LOADCHUNK after cursor {cursor}")]
    HalfLoaded { family: &'static str, cursor: u64 },
    #[error(
        "ERR the filter was replaced, cleared, merged or aged during the dump; start again from cursor 0"
    )]
    DumpOutdated,
    #[error(
        "ERR the filter was changed during the dump, which in RedisBloom's format loses items; start again \
         from cursor 0, on a COPY of the key if it takes writes"
    )]
    DumpUnderWrites,

    // Records of writes.
    #[error(
        "ERR another rebuild is recording the writes to this key; if it has died, its lease ends within {0} seconds"
    )]
    RecordTaken(u64),
    #[error(
        "ERR the record of writes was lost to a failover, a moved slot, a restart, a flush, a write of the whole \
         filter, a lack of memory or the end of its lease"
    )]
    NoRecord,

    // Merging.
    #[error("ERR not found: a source key does not exist")]
    MergeSourceMissing,
    #[error(
        "ERR cannot merge: the filters differ in {0}; create them all with the same parameters and the same SEED"
    )]
    MergeMismatch(&'static str),
    #[error(
        "ERR cannot merge: the union would pass the error rate, with about {items} items in a layer for \
         {capacity}; reserve each filter with the capacity of the whole union"
    )]
    MergeOverflow { items: u64, capacity: u64 },

    #[error(
        "ERR cannot merge: a window is ahead of this server's clock, and items would expire early; check the clocks"
    )]
    MergeAhead,

    /// An error specific to one data type, which defines the text in its own module.
    #[error("{0}")]
    Message(&'static str),
    /// An error specific to one data type, for a value that is full or at a limit.
    #[error("{0}")]
    Refused(&'static str),

    #[error("ERR internal error in Bloomline; see the server's log")]
    Internal,
}

/// Why a filter could not be made or grown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Memory,
    /// The filter is full, or at a limit on its layers or size.
    Full,
}

impl Error {
    pub fn is_missing_key(&self) -> bool {
        matches!(self, Self::NotFound | Self::Missing(_))
    }

    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::StoppedMidway { refusal, .. } => *refusal,
            Self::OverMaxmemory { .. } | Self::OverMachine { .. } | Self::AllocationFailed { .. } => {
                Some(Refusal::Memory)
            }
            Self::Full
            | Self::TooManyLayers(_)
            | Self::TooLarge { .. }
            | Self::LayerUnreadable
            | Self::Refused(_) => Some(Refusal::Full),
            _ => None,
        }
    }

    /// The text without its error code, for use inside another message.
    pub fn reason(&self) -> String {
        self.to_string().trim_start_matches("ERR ").into()
    }
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Damaged("the data is cut short")
    }
}
