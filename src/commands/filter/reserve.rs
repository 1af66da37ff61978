//! The work of RESERVE and PLAN. Each type of filter has its own arguments for them.

use std::ffi::CStr;

use super::family::FilterFamily;
use super::spelt::Spelt;
use crate::base::error::{Error, Result};
use crate::host::{Access, Call, Change, Command, Part, Replicate, Reply, Slot};
use crate::sketch::filter::params::Estimate;

/// The PLAN command, for the arguments that RESERVE takes after its key.
pub fn plan_command<F: FilterFamily>(syntax: impl IntoIterator<Item = Part>) -> Command {
    Command::new(format!("{}.plan", F::PREFIX), Access::Read, plan::<F>)
        .takes(syntax)
        .fast()
        .about(c"Tells what memory a reserved filter would take, without taking it.", c"O(1)")
}

fn plan<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let Estimate { capacity, size, full_size, next_step } = F::estimate(call.args(), *call.server())?;
    Ok(Reply::Map(vec![
        (c"Size", Reply::Integer(size)),
        (c"Size at capacity", Reply::Integer(full_size)),
        (c"Bits per item", Reply::Double(full_size as f64 * 8.0 / capacity as f64)),
        (c"Next growth size", next_step.map_or(Reply::Null, Reply::Integer)),
    ]))
}

#[inline(always)]
pub fn reserve<F: FilterFamily>(mut slot: Slot<F>, options: &F::Options) -> Result<Reply<'static>> {
    let server = slot.server();
    if slot.is_taken() {
        return Err(Error::Exists);
    }
    slot.store(F::create_for(options, |_| 0, server, &server)?);
    commit_empty(slot, F::EVENTS.create);
    Ok(Reply::Ok)
}

/// Puts a new, empty filter at its key.
#[inline(always)]
pub(super) fn commit_empty<F: FilterFamily>(mut slot: Slot<F>, event: &CStr) {
    let server = slot.server();
    let header = slot.any_value().filter(|_| server.has_listeners()).map(|filter| Spelt::header(filter));
    Spelt::commit(header.as_ref(), slot, Change::new(Replicate::Verbatim, &[event]));
}
