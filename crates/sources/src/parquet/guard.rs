//! Turns whatever goes wrong in the Parquet library into a refusal.

use std::{
    cell::Cell,
    fmt::Display,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use mergeline_core::{Result, quoted};

use crate::input::Input;

/// Calls the library, which panics on some damaged files. Such a panic is an error, and prints nothing.
pub(super) fn guarded<T, E: Display>(input: &Input, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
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
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => quoted(error.to_string().rsplit("error: ").next().unwrap_or_default()),
        Err(_) => "its data contradicts its metadata".to_owned(),
    };
    let hint = "it may be cut short, damaged, or of another `source.format`";
    Err(input.refuse(format!("cannot read the file as Parquet: {cause}")).with_hint(hint))
}
