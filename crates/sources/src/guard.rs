//! Turns whatever goes wrong in the library of a binary format into a refusal.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use mergeline_core::{Error, Result, quoted};

use crate::input::Input;

/// Calls the library, which panics on some damaged files. Such a panic is an error, and prints nothing.
pub(crate) fn guarded<T, E>(input: &Input, format: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(false);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => {
            let reason = quoted(error.to_string().rsplit("error: ").next().unwrap_or_default());
            Err(unreadable(input, format, &reason).caused_by(error))
        }
        Err(_) => Err(unreadable(input, format, "its data contradicts its metadata")),
    }
}

pub(crate) fn unreadable(input: &Input, format: &str, reason: &str) -> Error {
    input.refuse(format!("cannot read the file as {format}: {reason}")).with_hint(
        "it may be cut short, damaged, or of another `source.format`; if it is compressed as a whole, unpack it",
    )
}
