//! An event's place in its database's log, as text of one width that sorts in log order.
//!
//! Tables keep these texts and compare later ones with them, so their form must never change.

use crate::{
    json::object::{Members, member, unquoted},
    misfit::Fault,
};

/// The position of an event with this `source`. A row of a snapshot `is_read`, and no change.
pub(super) fn of(source: &Members, is_read: bool) -> Result<String, Fault> {
    let connector = member(source, "connector").and_then(unquoted);
    let position = match connector.as_deref() {
        Some("postgresql") => in_postgres(source, is_read),
        Some("mysql" | "mariadb") => in_mysql(source),
        None => in_postgres(source, is_read).or_else(|| in_mysql(source)),
        Some(_) => {
            return Err(Fault::new(
                "the event is not from PostgreSQL, MySQL or MariaDB, whose positions alone are known",
            ));
        }
    };
    position.ok_or_else(|| {
        Fault::new("the event's `source` has no position: neither `lsn`, nor `file` and `pos`")
    })
}

/// Transactions interleave in the log, so a change is placed by the commit before its own, and only then by
/// its LSN. `sequence` has both. The first snapshot follows no commit, and so loses to every change.
fn in_postgres(source: &Members, is_read: bool) -> Option<String> {
    let sequence = member(source, "sequence").and_then(unquoted);
    let sequence: Option<[Option<String>; 2]> = sequence.and_then(|text| serde_json::from_str(&text).ok());
    let [commit, change] = sequence.clone().unwrap_or_default().map(|lsn| lsn?.parse::<u64>().ok());
    let change = change.or_else(|| number(source, "lsn")).or(commit)?;
    let commit = commit.unwrap_or(if is_read && sequence.is_some() { 0 } else { change });
    Some(format!("{commit:020}-{change:020}"))
}

/// The log's files are numbered, as in `binlog.000007`.
fn in_mysql(source: &Members) -> Option<String> {
    let file: u32 = member(source, "file").and_then(unquoted)?.rsplit('.').next()?.parse().ok()?;
    Some(format!("{file:010}-{:020}-{:010}", number(source, "pos")?, number(source, "row").unwrap_or(0)))
}

fn number(source: &Members, key: &str) -> Option<u64> {
    member(source, key)?.trim_matches('"').parse().ok()
}
