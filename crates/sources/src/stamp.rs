//! What a local file's metadata says about whether its bytes are still the same.

use std::{
    fs::Metadata,
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

/// Longer than a tick of the clock by which a file system with fractions of a second dates a change.
const FINE_TICK: Duration = Duration::from_millis(25);
/// The same for one that keeps whole seconds, or only even ones.
const COARSE_TICK: Duration = Duration::from_millis(2025);

/// What differs once a file is written to or replaced.
#[derive(Debug)]
pub(crate) struct Stamp {
    pub(crate) length: u64,
    modified: Option<SystemTime>,
    inode: Option<Inode>,
    taken: Instant,
}

#[derive(Debug, Clone, Copy)]
struct Inode {
    number: u64,
    /// Its ctime, since 1970. Unlike the time of modification, no program can set it back.
    changed: Duration,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        let (length, modified) = (metadata.len(), metadata.modified().ok());
        Self { length, modified, inode: inode_of(&metadata), taken: Instant::now() }
    }
}

impl Stamp {
    /// Whether nothing was written in between. A new owner, mode or link does not count.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.length, self.modified) == (other.length, other.modified)
            && self.inode.map(|inode| inode.number) == other.inode.map(|inode| inode.number)
    }

    /// The file's version. It holds for the bytes that are read once it [is settled](Self::wait_until_settled).
    pub(crate) fn version(&self) -> Option<String> {
        let (modified, Inode { number, changed }) =
            (self.modified?.duration_since(UNIX_EPOCH).ok()?, self.inode?);
        Some(format!("{} {} {} {number}", self.length, modified.as_nanos(), changed.as_nanos()))
    }

    /// Waits out the tick of the file's last change, in which another write would leave its times as they are.
    pub(crate) fn wait_until_settled(&self) {
        let Some(Inode { changed, .. }) = self.inode else { return };
        let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
        let age = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(changed);
        thread::sleep(tick.saturating_sub(age.max(self.taken.elapsed())));
    }
}

#[cfg(unix)]
fn inode_of(metadata: &Metadata) -> Option<Inode> {
    use std::os::unix::fs::MetadataExt;

    let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    Some(Inode { number: metadata.ino(), changed })
}

#[cfg(not(unix))]
fn inode_of(_: &Metadata) -> Option<Inode> {
    None
}
