//! A file's permission bits, of which git keeps only whether it is executable. Windows has none.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use bstr::{BStr, ByteSlice};

use super::status::Status;
use super::{Checkout, LeafKind, RawPath};

impl Checkout<'_> {
    /// What a file that git writes can be expected to allow. git made the index under the same umask.
    pub(super) fn usual_permissions(&self) -> u32 {
        self.worktree.git_dir.join("index").metadata().map_or(0, |index| permission_bits(&index) & 0o644)
    }

    /// The unchanged files that are private or read-only, which git would not write back that way.
    pub(super) fn restricted_files(&self, index: &gix::index::File, status: &Status) -> Vec<(RawPath, u32)> {
        let changed = status.tracked.iter().filter(|entry| entry.differs_on_disk);
        let changed: HashSet<&BStr> = changed.map(|entry| entry.path.as_bstr()).collect();
        let entries: Vec<_> = match &status.suspects {
            Some(paths) => paths.iter().filter_map(|path| index.entry_by_path(path.as_bstr())).collect(),
            None => index.entries().iter().collect(),
        };
        let unchanged = entries.into_iter().map(|entry| entry.path(index)).filter(|path| !changed.contains(path));
        let usual = self.usual_permissions();
        let restricted = |path: &BStr| {
            let bits = permission_bits(&self.path_of(path).symlink_metadata().ok().filter(|it| it.is_file())?);
            (bits & usual != usual).then(|| (RawPath::new(path), bits))
        };
        unchanged.filter_map(restricted).collect()
    }
}

#[cfg(unix)]
pub(super) fn permission_bits(metadata: &std::fs::Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o777
}

#[cfg(not(unix))]
pub(super) fn permission_bits(_: &std::fs::Metadata) -> u32 {
    0o644
}

/// Leaves a link alone, and what it leads to.
#[cfg(unix)]
pub(super) fn set_permission_bits(path: &Path, bits: u32) -> std::io::Result<()> {
    if !path.symlink_metadata()?.is_file() {
        return Ok(());
    }
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(bits))
}

#[cfg(not(unix))]
pub(super) fn set_permission_bits(_: &Path, _: u32) -> std::io::Result<()> {
    Ok(())
}

/// A file that does not exist yet, with the permissions that git would give it.
#[cfg(unix)]
pub(super) fn create_file(path: &Path, kind: LeafKind) -> std::io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options()
        .write(true)
        .create_new(true)
        .mode(if kind == LeafKind::Executable { 0o777 } else { 0o666 })
        .open(path)
}

#[cfg(not(unix))]
pub(super) fn create_file(path: &Path, _: LeafKind) -> std::io::Result<File> {
    File::create_new(path)
}
