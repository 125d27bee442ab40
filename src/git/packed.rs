//! The current `packed-refs`. gix keeps its copy for as long as the file's time is the same, which
//! misses a second `git pack-refs` within one tick of the file system's clock.

use std::fs::{File, Metadata};
use std::sync::Arc;

use anyhow::Result;
use gix::refs::packed::Buffer;

use super::Repo;

#[derive(Clone)]
pub(super) struct Cached {
    buffer: Arc<Buffer>,
    identity: Option<u64>,
    /// git replaces the file and never edits it. While this is open, no new one can get its inode.
    _file: Arc<File>,
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(metadata))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<u64> {
    None
}

impl Repo {
    pub(super) fn packed_refs(&self) -> Result<Option<Arc<Buffer>>> {
        let path = self.common_dir.join("packed-refs");
        let current = path.metadata().ok().and_then(|metadata| identity(&metadata));
        if let Some(cached) = self.packed.borrow().as_ref().filter(|it| current.is_some() && it.identity == current) {
            return Ok(Some(cached.buffer.clone()));
        }
        // Opened first, so that the buffer is never older than the file that vouches for it.
        let file = match File::open(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let (identity, buffer) = (identity(&file.metadata()?), self.inner.refs.open_packed_buffer()?.map(Arc::new));
        let cached = buffer.clone().map(|buffer| Cached { buffer, identity, _file: Arc::new(file) });
        self.packed.replace(cached.filter(|cached| cached.identity.is_some()));
        Ok(buffer)
    }
}
