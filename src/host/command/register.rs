//! Describes commands to the server, as fully as its version allows.

use std::ffi::{CStr, c_int};
use std::ptr::null;

use redis_module::raw;

use super::declaration::{Access, Command};
use super::part::{Part, PartKind};
use crate::base::error::Result;
use crate::host::api::server;
use crate::host::{OK, c_text};

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn register(
    ctx: *mut raw::RedisModuleCtx,
    family: &CStr,
    commands: &[Command],
) -> Result<(), String> {
    // SAFETY: the server copies all that it is given here.
    unsafe {
        let has_category = raw::RedisModule_AddACLCategory.is_some_and(|add| add(ctx, family.as_ptr()) == OK);
        for command in commands {
            let (name, fast) =
                (c_text(&command.name), if command.speed == Some("fast") { " fast" } else { "" });
            let (flags, category) = match command.access {
                Access::Read => ("readonly", "read"),
                Access::Grow => ("write deny-oom", "write"),
                Access::Shrink => ("write", "write"),
            };
            let (first, last, step) = match command.keys() {
                (None, _) => (0, 0, 0),
                (Some(key), Some(_)) if !command.counts_sources() => (key, -1, 1),
                (Some(key), _) => (key, key, 1),
            };
            // Redis 6.2 has no key specs. Newer servers must not get this flag: they ask for keys on I/O
            // threads and while they replicate, where the call into a module crashes them.
            let asks = if command.counts_sources() && server::is_redis_6() { " getkeys-api" } else { "" };
            let flags = c_text(format_args!("{flags}{fast}{asks}"));
            let check =
                |status| (status == OK).then_some(()).ok_or_else(|| format!("cannot register {name:?}"));
            check(api!(RedisModule_CreateCommand)(
                ctx,
                name.as_ptr(),
                command.entry,
                flags.as_ptr(),
                first,
                last,
                step,
            ))?;

            let Some(handle) = raw::RedisModule_GetCommand.map(|get| get(ctx, name.as_ptr())) else {
                continue;
            };
            check(describe(handle, command))?;
            if let Some(set_categories) = raw::RedisModule_SetCommandACLCategories {
                let speed = command.speed.map_or(String::new(), |speed| format!(" {speed}"));
                let family =
                    if has_category { format!(" {}", family.to_string_lossy()) } else { String::new() };
                check(set_categories(handle, c_text(format_args!("{category}{speed}{family}")).as_ptr()))?;
            }
        }
    }
    Ok(())
}

/// # Safety
///
/// `handle` is from `GetCommand`, which came in the same release as `SetCommandInfo`.
unsafe fn describe(handle: *mut raw::RedisModuleCommand, command: &Command) -> c_int {
    let (key, sources) = command.keys();
    let sources = sources.map(|at| match command.counts_sources() {
        true => counted_key_spec(at - 1),
        false => key_spec(Access::Read.key_flags(), at, -1),
    });
    let shown = if command.shows_data { raw::REDISMODULE_CMD_KEY_ACCESS } else { 0 };
    let specs = [key.map(|at| key_spec(command.access.key_flags() | shown, at, 0)), sources];
    let mut specs = terminated(specs.into_iter().flatten().collect());
    let mut lists = Vec::new();
    let info = raw::RedisModuleCommandInfo {
        version: &raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
        },
        summary: command.summary.as_ptr(),
        complexity: command.complexity.as_ptr(),
        since: command.since.as_ptr(),
        history: std::ptr::null_mut(),
        tips: if command.cacheable { null() } else { c"dont_cache".as_ptr() },
        arity: command.arity(),
        key_specs: if key.is_none() { std::ptr::null_mut() } else { specs.as_mut_ptr() },
        args: syntax(&command.syntax, &mut lists),
    };
    // SAFETY: every list ends with a zeroed entry, and lives until the server has copied it.
    unsafe { api!(RedisModule_SetCommandInfo)(handle, &info) }
}

/// Keys from the argument `first` to `last` places after it; -1 is the last argument.
fn key_spec(flags: u32, first: c_int, last: c_int) -> raw::RedisModuleCommandKeySpec {
    // SAFETY: the structure holds only integers and nullable pointers.
    let mut spec: raw::RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    spec.flags = flags.into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = first;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    (spec.fk.range.lastkey, spec.fk.range.keystep) = (last, 1);
    spec
}

/// As many keys to read as the argument at `count` says, right after it.
fn counted_key_spec(count: c_int) -> raw::RedisModuleCommandKeySpec {
    let mut spec = key_spec(Access::Read.key_flags(), count, 0);
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_KEYNUM;
    (spec.fk.keynum.keynumidx, spec.fk.keynum.firstkey, spec.fk.keynum.keystep) = (0, 1, 1);
    spec
}

/// Builds the C form of `parts`, which lives as long as `lists`.
fn syntax(
    parts: &[Part],
    lists: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    let convert = |part: &Part| raw::RedisModuleCommandArg {
        name: part.name.as_ptr(),
        type_: match part.kind {
            PartKind::Key | PartKind::Source => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
            PartKind::String => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            PartKind::Integer | PartKind::SourceCount => {
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER
            }
            PartKind::Double => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE,
            PartKind::Word => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
            PartKind::OneOf(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
            PartKind::Block(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
        },
        key_spec_index: match part.kind {
            PartKind::Key => 0,
            PartKind::Source => 1,
            _ => -1,
        },
        token: part.token.map_or(null(), CStr::as_ptr),
        summary: null(),
        since: null(),
        flags: part.flags as c_int,
        deprecated_since: null(),
        subargs: if let PartKind::OneOf(parts) | PartKind::Block(parts) = part.kind {
            syntax(parts, lists)
        } else {
            std::ptr::null_mut()
        },
        display_text: null(),
    };
    let mut list = terminated(parts.iter().map(convert).collect());
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}

/// A plain C structure of the server's, whose lists end with an entry of all zeros.
///
/// # Safety
///
/// All zeros must be a valid value of the type.
unsafe trait ListEntry: Copy {}

// SAFETY: it holds only integers and nullable pointers.
unsafe impl ListEntry for raw::RedisModuleCommandKeySpec {}
// SAFETY: it holds only integers and nullable pointers.
unsafe impl ListEntry for raw::RedisModuleCommandArg {}

fn terminated<T: ListEntry>(mut list: Vec<T>) -> Vec<T> {
    // SAFETY: the trait promises that zeros are valid.
    list.push(unsafe { std::mem::zeroed() });
    list
}
