//! A file's permission bits, of which git keeps only whether it is executable. Windows has none.

use std::path::Path;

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
