//! What replicas and the AOF get for an add. They must repeat just what it did, whatever their settings and clocks.

use crate::sketch::filter::params::Format;

/// What an add did, and to what kind of filter.
#[derive(Clone, Copy, Debug)]
pub struct Add {
    pub format: Format,
    /// A replica may have other bits or fingerprints, because it sized the filter by its own settings.
    pub copies_may_differ: bool,
    pub has_options: bool,
    /// The command names a time, which a replay would believe although this server did not. Or it has NORENEW, whose
    /// effect depends on the time.
    pub names_time: bool,
    pub created: bool,
    /// A window moved on with the clock.
    pub advanced: bool,
    pub changed: bool,
    /// At least one item was dealt with.
    pub took_items: bool,
    /// A filter that counts its items, or a window with NORENEW, left some out.
    pub left_out: bool,
    /// An error stopped the call before its last item.
    pub stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replication {
    Nothing,
    /// The command as it came.
    Verbatim,
    /// LOADCHUNK with the header of the new, empty filter.
    Header,
    /// BF.ADVANCE with the window's time.
    Advance,
    /// INSERT or BULKADD with every parameter and time spelt out, and only the items that went in.
    Items,
}

#[inline(always)]
pub fn decide(add: Add) -> Replication {
    let is_native = add.format == Format::Native;
    // A native replica with other fingerprints gets every item, and finds out for itself which are new. A cuckoo
    // filter in RedisBloom's format has the same fingerprints at any size.
    let replica_chooses = add.copies_may_differ && is_native && !add.stopped;
    // An item that looks present here may be absent on such a replica, so even an add that changed nothing is sent.
    let may_change_a_copy = add.copies_may_differ && add.took_items && (!add.left_out || replica_chooses);
    // A replica of RedisBloom would refuse some of our options.
    let options_are_safe = !add.has_options || is_native && !add.names_time;
    let has_same_effect = !add.created && !add.advanced && !add.stopped && (!add.left_out || replica_chooses);
    if !(add.created || add.advanced || add.changed || may_change_a_copy) {
        Replication::Nothing
    } else if options_are_safe && has_same_effect {
        Replication::Verbatim
    } else if add.took_items {
        Replication::Items
    } else if add.created {
        Replication::Header
    } else {
        Replication::Advance
    }
}
