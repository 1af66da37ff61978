//! Keys and the values in them: opening, committing, saving, loading and freeing.

pub mod callbacks;
pub mod datatype;
pub mod defrag;
pub mod dumps;
pub mod handles;
pub mod key_type;
pub mod open_key;
pub mod payload;
pub mod records;
pub mod slot;
pub mod streams;
pub mod value;
