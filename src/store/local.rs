//! `<common git dir>/speckit/`: locks, signs of life and transcripts. None of it is state, so the
//! folder can be deleted between runs.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::Result;

use super::Store;
use super::names::key;
use crate::digest::digest;
use crate::error::{Code, Failure};

/// Shows that a process is alive for exactly as long as it is: the system drops the lock when the
/// process ends, however it ends, and a reused process id cannot inherit it.
pub struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Store<'_> {
    pub fn local_folder(&self) -> PathBuf {
        self.repo.common_dir().join("speckit")
    }

    /// Where the `.git` of a repository that an agent made goes. It is not ours to delete at will.
    pub fn nested_folder(&self) -> PathBuf {
        self.repo.common_dir().join("speckit-nested")
    }

    pub fn local_path(&self, kind: &str, name: &str) -> PathBuf {
        self.local_folder().join(kind).join(key(name))
    }

    /// Waits for the named lock, and holds it until the file is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        lock_file(&self.local_path("locks", name))
    }

    /// Like [`Store::lock`], but none if another process holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let file = crate::process::open_log(&self.local_path("locks", name))?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    /// Waits for any other process that is present under this name.
    pub fn announce(&self, name: &str) -> Result<Presence> {
        let path = self.local_path("live", name);
        loop {
            let lock = lock_file(&path)?;
            // That process deletes its file as it leaves, and nobody would see a lock on that one.
            if !is_deleted(&lock, &path) {
                return Ok(Presence { _lock: lock, path });
            }
        }
    }

    pub fn is_present(&self, name: &str) -> bool {
        File::open(self.local_path("live", name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Tells this clone from every other, without giving away the machine's name or the path.
    pub fn clone_id(&self) -> String {
        let host = gethostname::gethostname();
        // CI workers can share both the host's name and the path.
        let path = self.repo.common_dir();
        let made = path.metadata().and_then(|folder| folder.created()).ok();
        let made = made.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default();
        digest(&[host.as_encoded_bytes(), path.as_os_str().as_encoded_bytes(), &made.as_nanos().to_le_bytes()].join(&0))
    }

    /// Where the agent's output goes for the step that began with the event at `clock`.
    pub fn transcript_path(&self, feature: &str, clock: u64) -> PathBuf {
        self.local_path("transcripts", feature).join(format!("{clock:06}.log"))
    }
}

#[cfg(unix)]
fn is_deleted(file: &File, path: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    !path.exists() || file.metadata().is_ok_and(|open| open.nlink() == 0)
}

#[cfg(not(unix))]
fn is_deleted(_: &File, path: &std::path::Path) -> bool {
    !path.exists()
}

fn lock_file(path: &std::path::Path) -> Result<File> {
    let open = || {
        let file = crate::sharing::open(path, File::options().write(true))?;
        file.lock().map(|()| file)
    };
    open().map_err(|cause| {
        let message = format!("cannot write {}: {cause}", path.display());
        Failure::new(Code::CannotWrite, message, "Check that the repository is writable and the disk is not full.")
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Repo;

    #[test]
    fn whoever_takes_over_a_presence_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repo::init(folder.path()).unwrap();
        for _ in 0..20 {
            let (first, own) = (Store { repo: &repo }.announce("claim").unwrap(), repo.clone());
            let second = std::thread::spawn(move || Store { repo: &own }.announce("claim").unwrap());
            // Either order is right. This makes it likely that the second is already waiting.
            std::thread::sleep(std::time::Duration::from_millis(2));
            drop(first);
            let _second = second.join().unwrap();
            assert!(Store { repo: &repo }.is_present("claim"));
        }
    }
}
