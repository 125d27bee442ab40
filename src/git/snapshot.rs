//! Capturing a worktree as trees, without changing it.
//!
//! One `git status` names what differs from HEAD, and only that is hashed, so the cost is git's own
//! plus the size of the change.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::scratch::ScratchIndex;
use super::status::Purpose;
use super::{Checkout, Leaf, LeafKind, Oid};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub branch: Option<String>,
    pub head: Oid,
    pub head_tree: Oid,
    pub index: Oid,
    /// Tracked and untracked files, as `git add -A` would store them.
    pub work: Oid,
    /// The bytes on disk of the changed files that git's filters store, or would write back, differently.
    pub unfiltered: Oid,
    pub extras: Extras,
}

/// What trees cannot express.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// Kept so that these stay out of reach when `.gitignore` is edited later.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<RawPath>,
    /// Untracked and not captured: too large, or another repository.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<RawPath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub intent_to_add: Vec<RawPath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicted: Vec<RawPath>,
    /// Permissions other than git's two.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub permissions: Vec<(RawPath, u32)>,
    /// A folder that is captured although git ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored_folder: Option<String>,
}

/// A path in JSON: a string, or its bytes when it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RawPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl RawPath {
    pub fn new(path: &[u8]) -> RawPath {
        path.to_str().map_or_else(|_| RawPath::Bytes(path.to_vec()), |text| RawPath::Text(text.to_owned()))
    }

    pub fn as_bstr(&self) -> &BStr {
        match self {
            RawPath::Text(text) => text.as_bytes().as_bstr(),
            RawPath::Bytes(bytes) => bytes.as_bstr(),
        }
    }
}

/// Which untracked files a snapshot takes in.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The feature's own folder, which a step edits even where git ignores it.
    pub folder: Option<&'a str>,
    pub max_file_bytes: u64,
    /// Build output and the like, treated as ignored even where `.gitignore` forgets it.
    pub is_leftover: fn(&str) -> bool,
}

impl Snapshot {
    pub fn is_clean(&self) -> bool {
        self.work == self.head_tree && self.index == self.head_tree
    }
}

/// Paths and folders, for asking whether a path is among or inside them.
struct PathSet<'a>(HashSet<&'a [u8]>);

impl<'a> PathSet<'a> {
    fn new(paths: impl IntoIterator<Item = &'a RawPath>) -> Self {
        PathSet(paths.into_iter().map(|path| path.as_bstr().trim_end_with(|c| c == '/')).collect())
    }

    fn covers(&self, path: &[u8]) -> bool {
        !self.0.is_empty() && path.find_iter("/").chain([path.len()]).any(|end| self.0.contains(&path[..end]))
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

/// Which of the files with these sizes are saved: the smallest, for as long as both limits allow.
fn fitting(sizes: &[u64], max_file_bytes: u64) -> Vec<bool> {
    let mut room = max_file_bytes.max(limits::UNTRACKED_FILE_BYTES).saturating_mul(limits::UNTRACKED_TOTAL_FACTOR);
    let (mut order, mut fits) = (Vec::from_iter(0..sizes.len()), vec![false; sizes.len()]);
    order.sort_by_key(|index| sizes[*index]);
    for index in order {
        fits[index] = sizes[index] <= max_file_bytes.min(room);
        room = room.saturating_sub(sizes[index]);
    }
    fits
}

/// git reads one path a line, and unquotes those in C style.
fn quoted_line(path: &[u8]) -> Vec<u8> {
    let escaped = path.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n").replace("\r", "\\r");
    [b"\"", &escaped[..], b"\"\n"].concat()
}

impl Checkout<'_> {
    /// The worktree as it is now. With `earlier`, the same files are in scope as then, whatever has
    /// happened to `.gitignore`: what was out of reach stays so, and what was captured is again.
    pub fn snapshot(&self, scope: Scope, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        self.require_valid()?;
        let listed = self.index().ok();
        let status = self.status(listed.as_ref(), Purpose::Snapshot { refreshes: earlier.is_none() })?;
        let overlooked = listed.map(|listed| super::overlooked::list(self.worktree, &listed)).unwrap_or_default();
        let (branch, head) = (self.head()?.0, self.head_commit()?);
        let head_tree = self.repo.tree_of(head)?;
        let staged = status.tracked.iter().filter(|entry| entry.differs_from_head);
        let index = self.repo.edit_tree(head_tree, staged.map(|entry| (entry.path.as_bstr(), entry.staged)))?;

        let mut extras =
            Extras { ignored: status.ignored.iter().map(|path| RawPath::new(path)).collect(), ..Extras::default() };
        let out_of_reach = PathSet::new(earlier.iter().flat_map(|earlier| &earlier.extras.ignored));
        let too_large = PathSet::new(earlier.iter().flat_map(|earlier| &earlier.extras.skipped));
        let earlier_files = earlier.map(|earlier| self.repo.files(earlier.work));
        let was_captured =
            |path: &BStr| earlier_files.as_ref().map_or(Ok(false), |files| files.leaf(path).map(|leaf| leaf.is_some()));
        let mut removed = Vec::new();
        let mut wanted: Vec<(BString, Option<LeafKind>)> = Vec::new();
        for entry in &status.tracked {
            let raw = || RawPath::new(&entry.path);
            extras.intent_to_add.extend(entry.intent_to_add.then(raw));
            extras.conflicted.extend(entry.conflicted.then(raw));
            match entry.kind_on_disk {
                _ if !entry.differs_on_disk => {}
                None => removed.push(entry.path.as_bstr()),
                kind => wanted.push((entry.path.clone(), kind)),
            }
        }
        let trusts_modes = self.repo.config_flag("core.fileMode") != Some(false);
        wanted.extend(overlooked.into_iter().map(|file| (file.path, Some(file.kind).filter(|_| !trusts_modes))));
        let mut untracked = Vec::new();
        for path in &status.untracked {
            if was_captured(path.as_bstr())? {
                wanted.push((path.clone(), None));
            } else if out_of_reach.covers(path) {
                extras.ignored.push(RawPath::new(path));
            } else if !(scope.is_leftover)(&path.to_str_lossy()) {
                untracked.push(path.clone());
            }
        }
        let folder = scope.folder.or(earlier.and_then(|earlier| earlier.extras.ignored_folder.as_deref()));
        if let Some(folder) = folder.filter(|folder| PathSet::new(&extras.ignored).covers(folder.as_bytes())) {
            untracked.extend(self.untracked_under(&[folder])?);
            extras.ignored_folder = Some(folder.to_owned());
        }
        let size_of = |path: &BString| match path.ends_with(b"/") || too_large.covers(path) {
            true => u64::MAX,
            false => self.path_of(path.as_bstr()).symlink_metadata().map_or(0, |it| it.len()),
        };
        let sizes: Vec<u64> = untracked.iter().map(size_of).collect();
        for (path, fits) in untracked.into_iter().zip(fitting(&sizes, scope.max_file_bytes)) {
            if fits { wanted.push((path, None)) } else { extras.skipped.push(RawPath::new(&path)) }
        }
        if let Some(earlier) = earlier {
            let hidden = PathSet::new(extras.ignored.iter().chain(&extras.skipped));
            let untracked_now = self.repo.diff(index, earlier.work)?.into_iter().filter(|it| it.before.is_none());
            wanted.extend(untracked_now.filter(|it| hidden.covers(&it.path)).map(|it| (it.path, None)));
        }

        let captured = self.capture(&wanted, index)?;
        extras.permissions = captured.permissions;
        let edits = removed.into_iter().map(|path| (path, None));
        let work = self.repo.edit_tree(index, edits.chain(captured.leaves))?;
        let unfiltered = self.repo.edit_tree(self.repo.empty_tree(), captured.unfiltered)?;
        Ok(Snapshot { branch, head, head_tree, index, work, unfiltered, extras })
    }

    /// `tree` with these paths as they are on disk now.
    pub fn with_files(&self, tree: Oid, paths: &[BString]) -> Result<Oid> {
        let known = self.repo.files(tree);
        let trusts_modes = self.repo.config_flag("core.fileMode") != Some(false);
        let kind =
            |path| anyhow::Ok(known.leaf(path)?.map(|leaf| leaf.kind).filter(|kind| kind.is_file() && !trusts_modes));
        let wanted = paths.iter().map(|path| Ok((path.clone(), kind(path)?))).collect::<Result<Vec<_>>>()?;
        self.repo.edit_tree(tree, self.capture(&wanted, tree)?.leaves)
    }

    /// Stores these paths' content, in place of what `index` has. A kind that git has not given is read from the disk.
    fn capture<'p>(&self, wanted: &'p [(BString, Option<LeafKind>)], index: Oid) -> Result<Captured<'p>> {
        let trusts_modes = self.repo.config_flag("core.fileMode") != Some(false);
        let mut captured = Captured::default();
        let mut files = Vec::new();
        for (path, kind) in wanted {
            let (path, full) = (path.as_bstr(), self.path_of(path.as_bstr()));
            match full.symlink_metadata() {
                Ok(_) if *kind == Some(LeafKind::Submodule) => {
                    if let Ok(id) = Git::new(&full, &["rev-parse", "HEAD"]).run_for_oid() {
                        captured.leaves.push((path, Some(Leaf { kind: LeafKind::Submodule, id })));
                    }
                }
                Ok(metadata) if metadata.is_symlink() => {
                    let id = self.repo.write_blob(std::fs::read_link(&full)?.as_os_str().as_encoded_bytes())?;
                    captured.leaves.push((path, Some(Leaf { kind: LeafKind::Symlink, id })));
                }
                Ok(metadata) if metadata.is_file() => {
                    let bits = permission_bits(&metadata);
                    if bits != 0o644 && bits != 0o755 {
                        captured.permissions.push((RawPath::new(path), bits));
                    }
                    let on_disk = if trusts_modes && bits & 0o100 != 0 { LeafKind::Executable } else { LeafKind::File };
                    files.push((path, kind.unwrap_or(on_disk), metadata.len()));
                }
                _ => captured.leaves.push((path, None)),
            }
        }
        if files.is_empty() {
            return Ok(captured);
        }
        let input: Vec<u8> = files.iter().flat_map(|(path, ..)| quoted_line(path)).collect();
        let ids = self.git(&["-c", "core.safecrlf=false", "hash-object", "-w", "--stdin-paths"]).stdin(input).run()?;
        let adds_carriage_returns = self.repo.config_flag("core.autocrlf") == Some(true);
        let mut ids = ids.lines().map(Oid::from_hex).collect::<Result<Vec<_>, _>>()?;
        self.keep_committed_line_endings(&files, &mut ids, index)?;
        for ((path, kind, size), id) in files.into_iter().zip(ids) {
            let id = self.repo.wrote(id);
            captured.leaves.push((path, Some(Leaf { kind, id })));
            // Changed line endings alter the size a little. What shrinks far more is a pointer, as
            // from Git LFS, whose filter keeps the content itself.
            let stored = self.repo.object_size(id)?.unwrap_or(size);
            if stored != size && stored * 2 >= size {
                let id = self.repo.write_blob(&std::fs::read(self.path_of(path))?)?;
                captured.unfiltered.push((path, Some(Leaf { kind, id })));
            } else if stored == size && adds_carriage_returns {
                captured.unfiltered.push((path, Some(Leaf { kind, id })));
            }
        }
        Ok(captured)
    }

    /// `git add` does not convert a file that the index has with CRLF, unless an attribute insists.
    /// `hash-object` reads no index, so such a file is stored again through one.
    fn keep_committed_line_endings(&self, files: &[(&BStr, LeafKind, u64)], ids: &mut [Oid], index: Oid) -> Result<()> {
        let (known, mut again) = (self.repo.files(index), Vec::new());
        for ((path, _, size), id) in files.iter().zip(ids) {
            if self.repo.object_size(*id)?.is_some_and(|stored| stored != *size)
                && let Some(leaf) = known.leaf(path)?
                && leaf.kind.is_file()
                && self.repo.blob(leaf.id)?.contains_str("\r\n")
            {
                again.push((*path, leaf, id));
            }
        }
        if again.is_empty() {
            return Ok(());
        }
        let scratch = ScratchIndex::new(*self, again.iter().map(|(path, leaf, _)| (*path, Some(*leaf))))?;
        scratch.git(&["update-index", "-z", "--stdin"]).stdin(bstr::join("\0", again.iter().map(|it| it.0))).run()?;
        let stored = self.repo.files(scratch.git(&["write-tree"]).run_for_oid()?);
        for (path, _, id) in again {
            *id = stored.leaf(path)?.map_or(*id, |leaf| leaf.id);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Captured<'p> {
    leaves: Vec<(&'p BStr, Option<Leaf>)>,
    unfiltered: Vec<(&'p BStr, Option<Leaf>)>,
    permissions: Vec<(RawPath, u32)>,
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_largest_untracked_files_are_left_out_first() {
        let sizes = [[30 << 20, 24 << 20].as_slice(), &[20 << 20; 12], &[1]].concat();
        assert_eq!(super::fitting(&sizes, 25 << 20), [[false; 2].as_slice(), &[true; 13]].concat());
    }
}
