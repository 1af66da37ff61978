//! Loading the module.

use std::ffi::c_int;

use redis_module::raw;

use super::api::arg::Arg;
use super::api::info::Info;
use super::api::server::{self, Server};
use super::api::{log, options};
use super::command::declaration::{Access, Command};
use super::command::register;
use super::key::datatype;
use super::key::key_type::KeyType;
use super::memory::populate_thread;
use super::replication::replay;
use super::settings::{self, Setting};
use super::upkeep::{events, stats};
use super::{ERR, OK, config};
use crate::base::cpu::Kernel;
use crate::base::error::Result;

/// Tools look for RedisBloom by this name.
const NAME: &std::ffi::CStr = c"bf";

/// A data type with its commands and settings.
pub struct Family {
    /// The ACL category of its commands.
    category: &'static std::ffi::CStr,
    commands: Vec<Command>,
    settings: &'static [Setting],
    register_types: unsafe fn(*mut raw::RedisModuleCtx) -> Result<(), String>,
}

impl Family {
    pub fn of<T: KeyType>(
        category: &'static std::ffi::CStr,
        commands: Vec<Command>,
        settings: &'static [Setting],
    ) -> Self {
        Self { category, commands, settings, register_types: datatype::register::<T> }
    }
}

/// # Safety
///
/// `ctx`, `argv` and `argc` are what the server passed to `RedisModule_OnLoad`.
pub unsafe fn load(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
    families: &[fn() -> Family],
) -> c_int {
    let version =
        [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")]
            .iter()
            .fold(0, |version, part| version * 100 + part.parse().unwrap_or(0));
    // SAFETY: as the caller promises. Nothing is allocated before the API's pointers are set.
    unsafe {
        if raw::Export_RedisModule_Init(ctx, NAME.as_ptr(), version, raw::REDISMODULE_APIVER_1 as c_int) != OK
        {
            // Only Bloomline has this field in INFO.
            log::warn(if Info::read(NAME).text(c"bf_kernel").is_empty() {
                "a module named \"bf\" is already loaded; remove RedisBloom's loadmodule line"
            } else {
                "Bloomline is already loaded; keep one loadmodule line for it in redis.conf, and include no \
                 file that has another"
            });
            return ERR;
        }
        if let Err(problem) = set_up(ctx, Arg::slice(argv, argc), families) {
            log::warn(problem);
            return ERR;
        }
    }
    std::panic::set_hook(Box::new(|panic| log::warn(panic)));
    log::notice(format_args!("version {}, {} kernel", env!("CARGO_PKG_VERSION"), Kernel::best().name()));
    populate_thread::note_cpus();
    OK
}

unsafe fn set_up(
    ctx: *mut raw::RedisModuleCtx,
    args: &[Arg],
    families: &[fn() -> Family],
) -> Result<(), String> {
    // SAFETY: `ctx` is the context that the module is being loaded with.
    unsafe {
        if { raw::RedisModule_DefragAlloc }.is_none() {
            return Err("this server is too old; Redis 6.2 or later is needed".into());
        }
        let families: Vec<_> = families.iter().map(|family| family()).collect();
        let all_settings: Vec<_> = families
            .iter()
            .flat_map(|family| family.settings)
            .chain([&populate_thread::HUGE_PAGES_SETTING])
            .collect();
        settings::apply_load_arguments(&all_settings, args.iter().map(Arg::bytes))?;
        server::keep_own_context(ctx);
        options::choose(Server::new(ctx));
        config::register(ctx, &all_settings)?;
        for family in &families {
            register::register(ctx, family.category, &family.commands)?;
        }
        api!(RedisModule_RegisterInfoFunc)(ctx, Some(stats::report));
        families.iter().try_for_each(|family| (family.register_types)(ctx))?;
        let growing = families
            .iter()
            .flat_map(|family| &family.commands)
            .filter(|command| command.access == Access::Grow);
        events::subscribe(ctx);
        replay::watch(growing.map(|command| command.name.clone()));
        Ok(())
    }
}
