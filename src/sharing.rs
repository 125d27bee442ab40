//! Making the tool's own files in a repository that a group shares.
//!
//! With `core.sharedRepository` git opens its folders to the group, whatever the umask. What is made
//! here takes that over from the folder above it.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

/// Opens the file, making it and its folders if need be.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    if let Ok(file) = options.open(path) {
        return Ok(file);
    }
    path.parent().map_or(Ok(()), make_folder)?;
    options.create(true).open(path).inspect(|_| share(path))
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    std::fs::create_dir_all(path)?;
    missing.into_iter().rev().for_each(share);
    Ok(())
}

/// Whoever may write to the folder above may use `path` too.
#[cfg(unix)]
fn share(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &Path| path.metadata().map_or(0, |it| it.permissions().mode());
    // In a sticky folder, such as /tmp, each keeps their own.
    let above = path.parent().map(mode).filter(|above| above & 0o1000 == 0).unwrap_or(0);
    let writers: u32 = [0o070, 0o007].into_iter().filter(|class| above & class & 0o022 != 0).sum();
    let added = writers & if path.is_dir() { 0o777 } else { 0o666 };
    if added != 0 {
        // It fails if another user has just made it, and shared it.
        let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(mode(path) | added));
    }
}

#[cfg(not(unix))]
fn share(_: &Path) {}
