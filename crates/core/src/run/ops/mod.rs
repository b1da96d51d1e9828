//! The operations, a file each. One that commits is a list of phases, which the driver may run again.

mod compact;
mod drop_target;
mod history;
mod load;
mod release_source;
mod show;

pub(super) use compact::compact;
pub(super) use drop_target::drop_target;
pub(super) use history::history;
pub(super) use load::load;
pub(super) use release_source::release_source;
pub(super) use show::show;
