//! A read-only view of a project's files, so that the pure modules work the same on a checkout and
//! on a git tree. Paths are relative to the root and use `/`.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use anyhow::Result;

use crate::error::Failure;
use crate::fail;

/// The largest spec, plan, task or manifest file that is read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub is_dir: bool,
}

pub trait Files {
    /// The file's bytes, or `None` when there is no such file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;

    /// The folder's entries in no particular order; none when it does not exist. `""` is the root.
    fn list(&self, dir: &str) -> Result<Vec<Entry>>;
}

pub fn check_size(path: &str, bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        fail!(
            "file_too_large",
            format!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
            "Split the file, or move generated content out of it."
        );
    }
    Ok(())
}

/// A folder on disk.
#[derive(Clone, Debug)]
pub struct Disk(pub PathBuf);

impl Disk {
    fn unreadable(&self, path: &str, cause: std::io::Error) -> anyhow::Error {
        let message = format!("cannot read {}: {cause}", self.0.join(path).display());
        Failure::new("unreadable_file", message, "Check the file's type and permissions.").into()
    }
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Files for Disk {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let full = self.0.join(path);
        let read = std::fs::metadata(&full).and_then(|metadata| {
            // Opening a pipe or a device could wait for ever.
            if !metadata.is_file() {
                return Err(std::io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES) as usize + 1);
            std::fs::File::open(&full)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            Ok(bytes)
        });
        match read {
            Ok(bytes) => check_size(path, bytes.len() as u64).map(|()| Some(bytes)),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(self.unreadable(path, error)),
        }
    }

    fn list(&self, dir: &str) -> Result<Vec<Entry>> {
        let listed = std::fs::read_dir(self.0.join(dir)).and_then(|entries| {
            entries
                .map(|entry| {
                    let entry = entry?;
                    Ok(Entry {
                        name: entry.file_name().to_string_lossy().into_owned(),
                        is_dir: entry.file_type()?.is_dir(),
                    })
                })
                .collect()
        });
        match listed {
            Err(error) if is_absent(&error) => Ok(Vec::new()),
            other => other.map_err(|error| self.unreadable(dir, error)),
        }
    }
}

/// Files in memory, by path.
impl<Text: AsRef<[u8]>> Files for BTreeMap<&str, Text> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get(path).map(|text| text.as_ref().to_vec()))
    }

    fn list(&self, dir: &str) -> Result<Vec<Entry>> {
        let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
        let mut entries: Vec<Entry> = self
            .keys()
            .filter_map(|path| path.strip_prefix(&prefix))
            .map(|rest| Entry { name: rest.split('/').next().unwrap_or(rest).to_owned(), is_dir: rest.contains('/') })
            .collect();
        entries.dedup();
        Ok(entries)
    }
}
