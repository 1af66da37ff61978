//! Finding the databases that have keys, and scanning one of them in steps.

use std::ffi::{c_int, c_void};
use std::iter::successors;

use redis_module::raw;

use super::info::Info;
use super::server::Server;
use crate::host::{OK, c_text};

#[derive(Clone, Copy)]
pub struct Database {
    pub number: c_int,
    pub keys: u64,
    /// The keys that have a TTL.
    pub expiring: u64,
}

/// Selects a database in the module's own context. Returns whether the server has one of that number.
fn select(server: Server, number: c_int) -> bool {
    // SAFETY: the context is the module's own, so no client's database is changed.
    unsafe { api!(RedisModule_SelectDb)(server.without_client().ctx, number) == OK }
}

/// The databases that have keys. They are read from INFO, because Valkey 9 allocates a database when it is
/// first selected, which takes nearly 1 MB in a cluster.
pub fn databases(server: Server) -> Vec<Database> {
    // The API does not tell how many there are, but it refuses to select one beyond the last.
    let mut bounds = successors(Some::<c_int>(256), |bound| bound.checked_mul(4));
    let (bound, info) = (bounds.find(|&bound| !select(server, bound)), Info::read(c"keyspace"));
    let read = |number| {
        let field = c_text(format_args!("db{number}"));
        let keys = info.part(&field, "keys");
        (keys > 0).then(|| Database { number, keys, expiring: info.part(&field, "expires") })
    };
    (0..bound.unwrap_or(c_int::MAX)).filter_map(read).collect()
}

/// A scan of one database.
pub struct Scan {
    database: c_int,
    cursor: *mut raw::RedisModuleScanCursor,
}

impl Scan {
    pub fn of(database: &Database) -> Self {
        // SAFETY: `drop` frees the cursor.
        Self { database: database.number, cursor: unsafe { api!(RedisModule_ScanCursorCreate)() } }
    }

    /// Gives `visit` the next few keys, each as a name and a handle that is open or null. Returns whether
    /// there are more. The database stays selected in the module's own context.
    pub fn step<F>(&mut self, server: Server, mut visit: F) -> bool
    where
        F: FnMut(*mut raw::RedisModuleString, *mut raw::RedisModuleKey),
    {
        unsafe extern "C" fn call<F: FnMut(*mut raw::RedisModuleString, *mut raw::RedisModuleKey)>(
            _: *mut raw::RedisModuleCtx,
            name: *mut raw::RedisModuleString,
            key: *mut raw::RedisModuleKey,
            visit: *mut c_void,
        ) {
            // SAFETY: this is the closure that is lent below.
            unsafe { (*visit.cast::<F>())(name, key) }
        }
        let (ctx, visit) = (server.without_client().ctx, (&raw mut visit).cast());
        // SAFETY: the context and the cursor are live, and the closure outlasts the call.
        select(server, self.database)
            && unsafe { api!(RedisModule_Scan)(ctx, self.cursor, Some(call::<F>), visit) } != 0
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        // SAFETY: the cursor is freed once.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.cursor) };
    }
}
