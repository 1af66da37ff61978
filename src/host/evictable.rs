//! Estimates the memory of the keys that have a TTL, which is all that a `volatile-*` policy can evict.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use redis_module::raw;

use super::info::Info;
use super::server::Server;
use super::{OK, c_text, handles, value};

/// A database is scanned until this many keys with a TTL are found, or for this many steps.
const SAMPLED_KEYS: usize = 32;
const SCAN_STEPS: usize = 1000;

/// `dataset` is the bytes of all keys.
pub fn bytes(server: Server, dataset: u64) -> u64 {
    let (server, info) = (server.without_client(), Info::read(c"keyspace"));
    let (mut keys, mut unsampled, mut bytes) = (0, 0, 0);
    // SAFETY: the context is the module's own, so no client's database is changed.
    let select = |&database: &c_int| unsafe { api!(RedisModule_SelectDb)(server.ctx, database) } == OK;
    for database in (0..).take_while(select) {
        let field = c_text(format_args!("db{database}"));
        let expiring = info.part(&field, "expires");
        keys += info.part(&field, "keys");
        match (expiring > 0).then(|| mean_expiring_size(server)).flatten() {
            Some(mean) => bytes += mean.saturating_mul(expiring),
            None => unsampled += expiring,
        }
    }
    (bytes + dataset / keys.max(1) * unsampled).min(dataset)
}

/// The mean size of the first keys with a TTL that a scan of the selected database meets.
fn mean_expiring_size(server: Server) -> Option<u64> {
    #[derive(Default)]
    struct Sample {
        sizes: Vec<u64>,
        /// Keys whose size the server has to be asked for.
        names: Vec<*mut raw::RedisModuleString>,
    }
    unsafe extern "C" fn visit(
        _: *mut raw::RedisModuleCtx,
        name: *mut raw::RedisModuleString,
        key: *mut raw::RedisModuleKey,
        sample: *mut c_void,
    ) {
        // SAFETY: the server passes a live name, a key that is open or null, and our sample.
        unsafe {
            let sample = &mut *sample.cast::<Sample>();
            if key.is_null() || api!(RedisModule_GetExpire)(key) < 0 {
                return;
            }
            // One of our own values may be in the middle of a write, so the server must not look at it.
            if handles::is_ours(api!(RedisModule_ModuleTypeGetType)(key)) {
                sample.sizes.push(value::counted_size(api!(RedisModule_ModuleTypeGetValue)(key)));
            } else {
                sample.names.push(api!(RedisModule_CreateStringFromString)(null_mut(), name));
            }
        }
    }
    let mut sample = Sample::default();
    // SAFETY: the context is live, the arguments match the format, and all that is made here is freed.
    unsafe {
        let cursor = api!(RedisModule_ScanCursorCreate)();
        for _ in 0..SCAN_STEPS {
            let more = api!(RedisModule_Scan)(server.ctx, cursor, Some(visit), (&raw mut sample).cast()) != 0;
            if !more || sample.sizes.len() + sample.names.len() >= SAMPLED_KEYS {
                break;
            }
        }
        api!(RedisModule_ScanCursorDestroy)(cursor);
        for name in sample.names {
            let reply = api!(RedisModule_Call)(
                server.ctx,
                c"MEMORY".as_ptr(),
                c"cs".as_ptr(),
                c"USAGE".as_ptr(),
                name,
            );
            if !reply.is_null() {
                // A reply that is no integer gives a negative number.
                sample.sizes.extend(u64::try_from(api!(RedisModule_CallReplyInteger)(reply)));
                api!(RedisModule_FreeCallReply)(reply);
            }
            api!(RedisModule_FreeString)(null_mut(), name);
        }
    }
    sample.sizes.iter().sum::<u64>().checked_div(sample.sizes.len() as u64)
}
