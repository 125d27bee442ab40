//! A read-only view of a project's files, so that the pure modules work the same on a checkout and
//! on a git tree. Paths are relative to the root and use `/`, and no link leads a read out of it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::{Code, Failure};
use crate::{fail, limits};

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

const SPLIT_IT: &str = "Split the file, or move generated content out of it.";

pub fn check_size(path: &str, bytes: u64) -> Result<()> {
    if bytes > limits::FILE_BYTES {
        fail!(FileTooLarge, format!("{path} is larger than the limit of {} MiB", limits::FILE_BYTES >> 20), SPLIT_IT);
    }
    Ok(())
}

/// `bytes`, unless they are Markdown that would take too much memory to parse.
pub fn check_lines(path: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let kinds: [(&[u8], usize, &str); 3] = [
        (b"\n", limits::LINES, "lines"),
        (b"\r", limits::LINES, "lines"),
        (b"*_~`[]<>|!&\\#+-", limits::MARKUP, "markup characters"),
    ];
    for (counted, limit, what) in
        kinds.into_iter().filter(|(_, limit, _)| bytes.len() > *limit && path.ends_with(".md"))
    {
        if bytes.iter().filter(|byte| counted.contains(byte)).count() > limit {
            fail!(FileTooLarge, format!("{path} is longer than the limit of {limit} {what}"), SPLIT_IT);
        }
    }
    Ok(bytes)
}

/// All that `source` holds, if that is within the limit. `size` is what it is known to hold at least.
pub fn read_within_limit(name: &str, source: impl Read, size: u64) -> Result<Vec<u8>> {
    check_size(name, size)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(Path::new(name), cause))?;
    check_size(name, bytes.len() as u64)?;
    check_lines(name, bytes)
}

/// The file at a path that the user chose, wherever it leads.
pub fn read_anywhere(path: &Path) -> Result<Option<Vec<u8>>> {
    read_opened(&path.to_string_lossy(), path, open_regular(path))
}

fn read_opened(name: &str, full: &Path, opened: io::Result<File>) -> Result<Option<Vec<u8>>> {
    match opened.and_then(|file| Ok((regular_size(&file.metadata()?)?, file))) {
        Ok((size, file)) => read_within_limit(name, file, size).map(Some),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(unreadable(full, error)),
    }
}

fn regular_size(metadata: &std::fs::Metadata) -> io::Result<u64> {
    metadata.is_file().then_some(metadata.len()).ok_or_else(|| io::Error::other("it is not a regular file"))
}

/// Opening a pipe or a device could wait for ever.
fn open_regular(path: &Path) -> io::Result<File> {
    regular_size(&path.metadata()?).and_then(|_| File::open(path))
}

/// Fails if there is any link on the way. One call, where following the path takes one for each part.
#[cfg(target_os = "linux")]
fn open_without_links(path: &Path) -> io::Result<File> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

#[cfg(not(target_os = "linux"))]
fn open_without_links(_: &Path) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

/// How many links in a row are followed.
pub const MOST_LINKS: usize = 40;

/// Where `path` leads, also if its end, or the target of a link in it, does not exist yet.
fn destination(path: &Path, links: &mut usize) -> Option<PathBuf> {
    dunce::canonicalize(path).ok().or_else(|| {
        let folder = destination(path.parent()?, links)?;
        let full = folder.join(path.file_name()?);
        let Ok(target) = full.read_link() else { return Some(full) };
        *links = links.checked_sub(1)?;
        destination(&folder.join(target), links)
    })
}

/// Where `path` leads, if that is among the files of the checkout at `root`.
pub fn require_inside(root: &Path, path: impl AsRef<Path>) -> Result<PathBuf> {
    let (root, path, mut links) = (std::path::absolute(root.join("."))?, path.as_ref(), MOST_LINKS);
    let is_inside = |real: &PathBuf| {
        let below = destination(&root, &mut { MOST_LINKS }).and_then(|root| real.strip_prefix(root).ok());
        below.is_some_and(|below| below.iter().all(|part| !part.eq_ignore_ascii_case(".git")))
    };
    match destination(&root.join(path), &mut links).filter(is_inside) {
        Some(real) => Ok(real),
        None => fail!(
            OutsideRepository,
            format!("{} leads out of the repository's files", path.display()),
            "Replace the symbolic link with the file or folder itself."
        ),
    }
}

fn unreadable(path: &Path, cause: io::Error) -> anyhow::Error {
    let message = format!("cannot read {}: {cause}", path.display());
    Failure::new(Code::UnreadableFile, message, "Check the file's type and permissions.").into()
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A folder on disk.
#[derive(Clone, Debug)]
pub struct Disk(pub PathBuf);

impl Files for Disk {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let full = self.0.join(path);
        let stays_below = Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        let direct = stays_below.then(|| open_without_links(&full));
        let opened = match direct.filter(|opened| opened.as_ref().err().is_none_or(is_absent)) {
            Some(opened) => opened,
            None => open_regular(&require_inside(&self.0, path)?),
        };
        read_opened(path, &full, opened)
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
            other => other.map_err(|error| unreadable(&self.0.join(dir), error)),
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
