//! Bloomline: scalable Bloom filters for Redis and Valkey.
//!
//! Dependencies point one way: `commands`, then `host`, then `settings`, `filter` and `error`.
//! docs/design.md has the map. This file has the entry point and the table of commands.

pub mod commands;
pub mod error;
pub mod filter;
mod host;
mod parse;
pub mod settings;

use std::ffi::c_int;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

use self::commands::{add, ageing, apply, bulk, create, dump, exists, info, reshape};
use self::host::PartKind::{Double, Integer, Key, OneOf, String};
use self::host::{Access, Command, Keys, Part};

/// # Safety
///
/// Only the server calls this, when it loads the module.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the arguments are the server's own.
    unsafe { host::load(ctx, argv, argc, COMMANDS) }
}

/// A [`Command`] with a C entry point of its own, so that its handler is inlined there.
macro_rules! command {
    ($name:literal => $handler:path, $($field:ident: $value:expr),+ $(,)?) => {{
        #[allow(unsafe_code)]
        unsafe extern "C" fn entry(ctx: *mut RedisModuleCtx, argv: *mut *mut RedisModuleString, argc: c_int) -> c_int {
            // SAFETY: only the server calls this, to run the command.
            unsafe { host::dispatch($name, $handler, ctx, argv, argc) }
        }
        Command { name: $name, entry: Some(entry), $($field: $value),+ }
    }};
}

const KEY: Part = Part::new(c"key", Key(0));
const ITEM: Part = Part::new(c"item", String);
const DATA: Part = Part::new(c"data", String);
const CURSOR: Part = Part::new(c"cursor", Integer);
const TIME: Part = Part::new(c"unix-time-milliseconds", Integer);
const ERROR: Part = Part::new(c"error_rate", Double);
const CAPACITY: Part = Part::new(c"capacity", Integer);
const EXPANSION: Part = Part::new(c"expansion", Integer).after(c"EXPANSION").optional();
const NONSCALING: Part = Part::word(c"NONSCALING").optional();
const SEED: Part = Part::new(c"seed", Integer).after(c"SEED").optional();
const WINDOW: Part = Part::new(c"seconds", Integer).after(c"WINDOW").optional();
const NOCREATE: Part = Part::word(c"NOCREATE").optional();
const COUNT: Part = Part::word(c"COUNT").optional();
const SPLIT: Part =
    Part::new(c"split", OneOf(&[Part::word(c"LINES"), Part::new(c"bytes", Integer).after(c"WIDTH")]));

const COMMANDS: &[Command] = &[
    command!("bf.reserve" => create::reserve, arity: -4, access: Access::Grow, keys: Keys::First, fast: true,
        summary: c"Creates an empty Bloom filter.", complexity: c"O(1)",
        syntax: &[KEY, ERROR, CAPACITY, EXPANSION, NONSCALING, SEED, WINDOW]),
    command!("bf.plan" => create::plan, arity: -3, access: Access::Read, keys: Keys::None, fast: true,
        summary: c"Tells what memory BF.RESERVE would take, without taking it.", complexity: c"O(1)",
        syntax: &[ERROR, CAPACITY, EXPANSION, NONSCALING, SEED, WINDOW]),
    command!("bf.add" => add::add, arity: 3, access: Access::Grow, keys: Keys::First, fast: true,
        summary: c"Adds an item, creating the filter if needed.", complexity: c"O(layers)",
        syntax: &[KEY, ITEM]),
    command!("bf.madd" => add::madd, arity: -3, access: Access::Grow, keys: Keys::First, fast: true,
        summary: c"Adds items, creating the filter if needed.", complexity: c"O(items * layers)",
        syntax: &[KEY, ITEM.repeated()]),
    command!("bf.insert" => add::insert, arity: -4, access: Access::Grow, keys: Keys::First, fast: true,
        summary: c"Adds items, creating the filter with the given options if needed.", complexity: c"O(items * layers)",
        syntax: &[KEY, CAPACITY.after(c"CAPACITY").optional(), ERROR.after(c"ERROR").optional(), EXPANSION, NOCREATE,
            NONSCALING, SEED, WINDOW, ITEM.after(c"ITEMS").repeated()]),
    command!("bf.bulkadd" => bulk::bulk_add, arity: -4, access: Access::Grow, keys: Keys::First, fast: false,
        summary: c"Adds the lines or fixed-width records of one string.", complexity: c"O(items * layers)",
        syntax: &[KEY, CAPACITY.after(c"CAPACITY").optional(), ERROR.after(c"ERROR").optional(), EXPANSION, NOCREATE,
            NONSCALING, SEED, WINDOW, COUNT, SPLIT, DATA]),
    command!("bf.exists" => exists::exists, arity: 3, access: Access::Read, keys: Keys::First, fast: true,
        summary: c"Tells whether an item may have been added.", complexity: c"O(layers)",
        syntax: &[KEY, ITEM]),
    command!("bf.mexists" => exists::mexists, arity: -3, access: Access::Read, keys: Keys::First, fast: true,
        summary: c"Tells whether each item may have been added.", complexity: c"O(items * layers)",
        syntax: &[KEY, ITEM.repeated()]),
    command!("bf.bulkexists" => bulk::bulk_exists, arity: -4, access: Access::Read, keys: Keys::First, fast: false,
        summary: c"Looks up the lines or fixed-width records of one string.", complexity: c"O(items * layers)",
        syntax: &[KEY, COUNT, SPLIT, DATA]),
    command!("bf.card" => info::card, arity: 2, access: Access::Read, keys: Keys::First, fast: true,
        summary: c"Returns the number of distinct items added.", complexity: c"O(layers)",
        syntax: &[KEY]),
    command!("bf.info" => info::info, arity: -2, access: Access::Read, keys: Keys::First, fast: true,
        summary: c"Returns a filter's parameters and figures.", complexity: c"O(layers)",
        syntax: &[KEY, Part::new(c"selector", OneOf(&info::SELECTORS)).optional()]),
    command!("bf.debug" => info::debug, arity: 2, access: Access::Read, keys: Keys::First, fast: true,
        summary: c"Describes each layer of a filter.", complexity: c"O(layers)",
        syntax: &[KEY]),
    command!("bf.scandump" => dump::scan_dump, arity: 3, access: Access::Read, keys: Keys::First, fast: false,
        summary: c"Returns the next chunk of a filter's dump.", complexity: c"O(bytes of the chunk)",
        syntax: &[KEY, CURSOR]),
    command!("bf.loadchunk" => dump::load_chunk, arity: 4, access: Access::Grow, keys: Keys::First, fast: false,
        summary: c"Loads a chunk that BF.SCANDUMP returned.", complexity: c"O(bytes of the chunk)",
        syntax: &[KEY, CURSOR, DATA]),
    command!("bf.merge" => reshape::merge, arity: -3, access: Access::Grow, keys: Keys::From(1), fast: false,
        summary: c"Makes a filter the union of itself and others.", complexity: c"O(bytes of all the filters)",
        syntax: &[Part::new(c"destination", Key(0)), Part::new(c"source", Key(1)).repeated()]),
    command!("bf.clear" => reshape::clear, arity: 2, access: Access::Shrink, keys: Keys::First, fast: false,
        summary: c"Empties a filter, keeping its parameters and expiry.", complexity: c"O(bytes of the filter)",
        syntax: &[KEY]),
    command!("bf.advance" => ageing::advance, arity: 3, access: Access::Shrink, keys: Keys::First, fast: false,
        summary: c"Frees what has aged out of a window. Primaries send it to replicas and the AOF.",
        complexity: c"O(bytes freed)", syntax: &[KEY, TIME]),
    command!("bf.mergeat" => reshape::merge_at, arity: -4, access: Access::Grow, keys: Keys::From(2), fast: false,
        summary: c"Merges windows as of a time. Primaries send it to replicas and the AOF.",
        complexity: c"O(bytes of all the filters)",
        syntax: &[TIME, Part::new(c"destination", Key(0)), Part::new(c"source", Key(1)).repeated()]),
    command!("bf.apply" => apply::apply, arity: -6, access: Access::Grow, keys: Keys::First, fast: false,
        summary: c"Creates a filter or moves its window on, and adds items. AOFs of release 0.1.0 hold it.",
        complexity: c"O(items * layers)",
        syntax: &[KEY, Part::new(c"setup", OneOf(&[DATA.after(c"HEADER"), TIME.after(c"TIME")])),
            Part::new(c"argument", String).repeated()]),
];
