//! The room that the state takes.

use std::path::Path;

use anyhow::Result;

use super::Store;

/// In bytes.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, schemars::JsonSchema)]
pub struct Size {
    /// The objects that our refs and notes reach, and no branch or tag does.
    pub objects: u64,
    /// Transcripts, logs, caches, and the repositories that were set aside.
    pub files: u64,
}

/// `812 B`, `4.1 kB`, `12.0 MB`.
pub fn bytes_in_words(bytes: u64) -> String {
    match [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(size, _)| bytes as f64 >= *size) {
        Some((size, unit)) => format!("{:.1} {unit}", bytes as f64 / size),
        None => format!("{bytes} B"),
    }
}

/// What a file or a folder takes on the disk, where even a small file takes a whole block.
pub fn room_of(path: &Path) -> u64 {
    let Ok(metadata) = path.symlink_metadata() else { return 0 };
    let inside = metadata.is_dir().then(|| std::fs::read_dir(path)).into_iter().flatten().flatten().flatten();
    #[cfg(unix)]
    let own = std::os::unix::fs::MetadataExt::blocks(&metadata) * 512;
    #[cfg(not(unix))]
    let own = metadata.len();
    own + inside.map(|entry| room_of(&entry.path())).sum::<u64>()
}

impl Store<'_> {
    pub fn size(&self) -> Result<Size> {
        let objects = self.repo.size_reached_only_by(&["refs/speckit/*", "refs/notes/speckit*"])?;
        Ok(Size { objects, files: room_of(&self.local_folder()) + room_of(&self.nested_folder()) })
    }
}
