//! Running a task on a key soon, as a unit of its own.

use std::ffi::c_void;
use std::ptr::null_mut;

use redis_module::raw;

use crate::host::api::arg::Arg;
use crate::host::api::server::Server;
use crate::host::key::value::note_due;

/// Work on one key, with no client.
#[derive(Clone, Copy)]
pub struct Task(pub(in crate::host) fn(Server, &Arg));

/// Runs `task` on `key` in the selected database, if the server is then a primary that may write.
/// If not, the sweeper comes back to the key.
pub fn schedule(server: Server, task: Task, key: &Arg) {
    unsafe extern "C" fn fire(ctx: *mut raw::RedisModuleCtx, data: *mut c_void) {
        // SAFETY: `data` is the box made below, and a timer fires once, with a live context.
        unsafe {
            let (task, key) = *Box::from_raw(data.cast::<(Task, Arg)>());
            let server = Server::new(ctx);
            if server.may_write_unasked() {
                (task.0)(server, &key);
            } else {
                note_due(Some(0));
            }
            api!(RedisModule_FreeString)(null_mut(), key.0);
        }
    }
    // SAFETY: the timer gets a copy of the name that belongs to no context, and frees it.
    unsafe {
        let key = Arg(api!(RedisModule_CreateStringFromString)(null_mut(), key.0));
        api!(RedisModule_CreateTimer)(server.ctx, 0, Some(fire), Box::into_raw(Box::new((task, key))).cast());
    }
}
