//! Capturing a worktree as trees, without changing it.
//!
//! One `git status` names what differs from HEAD, and only that is hashed, so the cost is git's own
//! plus the size of the change.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::capture::Wanted;
use super::intents::{self, Intent};
use super::status::Purpose;
use super::{Checkout, Oid};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub branch: Option<String>,
    pub head: Oid,
    pub head_tree: Oid,
    pub index: Oid,
    /// Tracked and untracked files, as `git add -A` would store them.
    pub work: Oid,
    /// The bytes on disk of the files that git may not write back as they are.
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
    pub intent_to_add: Vec<Intent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicted: Vec<RawPath>,
    /// Permissions other than git's two, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub permissions: Vec<(RawPath, u32)>,
    /// A folder that is captured although git ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored_folder: Option<String>,
}

/// A path in JSON: a string, or its bytes when it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

impl Checkout<'_> {
    /// The worktree as it is now. With `earlier`, the same files are in scope as then, whatever has
    /// happened to `.gitignore`: what was out of reach stays so, and what was captured is again.
    pub fn snapshot(&self, scope: Scope, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        self.require_valid()?;
        let listed = self.index().ok();
        let mut status = self.status(listed.as_ref(), Purpose::Snapshot { refreshes: earlier.is_none() })?;

        let overlooked =
            listed.as_ref().map(|listed| super::overlooked::list(self.worktree, listed)).unwrap_or_default();
        let (branch, head) = (self.head()?.0, self.head_commit()?);
        let head_tree = self.repo.tree_of(head)?;
        let restricted = listed.as_ref().map(|listed| self.restricted_files(listed, &status)).unwrap_or_default();
        let intent_to_add =
            listed.as_ref().map(|listed| intents::find(listed, &mut status.tracked)).unwrap_or_default();
        let staged = status.tracked.iter().filter(|entry| entry.differs_from_head);
        let index = self.repo.edit_tree(head_tree, staged.map(|entry| (entry.path.as_bstr(), entry.staged)))?;

        let ignored = status.ignored.iter().map(|path| RawPath::new(path)).collect();
        let mut extras = Extras { ignored, intent_to_add, ..Extras::default() };
        let (mut removed, mut wanted) = (Vec::new(), Vec::<Wanted>::new());
        for entry in &status.tracked {
            extras.conflicted.extend(entry.conflicted.then(|| RawPath::new(&entry.path)));
            match entry.kind_on_disk {
                _ if !entry.differs_on_disk => {}
                None => removed.push(entry.path.as_bstr()),
                kind => wanted.push((entry.path.clone(), kind)),
            }
        }
        let trusts_modes = self.repo.trusts_modes();
        wanted.extend(overlooked.into_iter().map(|file| (file.path, Some(file.kind).filter(|_| !trusts_modes))));
        let (new, mut known) = self.untracked_in_scope(&status.untracked, scope, earlier, &mut extras)?;
        wanted.extend(new.into_iter().map(|path| (path, None)));

        if let Some(earlier) = earlier {
            let hidden = PathSet::new(extras.ignored.iter().chain(&extras.skipped));
            let untracked_now = self.repo.diff(index, earlier.work)?.into_iter().filter(|it| it.before.is_none());
            known.extend(untracked_now.map(|it| it.path).filter(|path| hidden.covers(path)));
            for path in known {
                match self.has_outgrown(path.as_bstr(), scope, earlier)? {
                    true => extras.skipped.push(RawPath::new(&path)),
                    false => wanted.push((path, None)),
                }
            }
        }

        let captured = self.capture(&wanted, index)?;
        extras.permissions = Vec::from_iter(BTreeSet::from_iter(captured.permissions.into_iter().chain(restricted)));
        let edits = removed.into_iter().map(|path| (path, None));
        let work = self.repo.edit_tree(index, edits.chain(captured.leaves))?;
        let touched = status.tracked.iter().map(|entry| &entry.path).chain(wanted.iter().map(|(path, _)| path));
        let touched = touched.map(|path| path.as_bstr()).collect();
        let unfiltered = self.unfiltered(listed.as_ref(), &status, touched, [head_tree, work])?;
        Ok(Snapshot { branch, head, head_tree, index, work, unfiltered, extras })
    }

    /// Whether a file that `earlier` holds without git tracking it has become too large to save again.
    fn has_outgrown(&self, path: &BStr, scope: Scope, earlier: &Snapshot) -> Result<bool> {
        let size = self.size_on_disk(path);
        if size <= scope.max_file_bytes || self.repo.files(earlier.index).leaf(path)?.is_some() {
            return Ok(false);
        }
        let saved = self.repo.files(earlier.work).leaf(path)?;
        Ok(saved.map_or(Ok(None), |leaf| self.repo.object_size(leaf.id))? < Some(size))
    }

    fn size_on_disk(&self, path: &BStr) -> u64 {
        self.path_of(path).symlink_metadata().map_or(0, |file| file.len())
    }

    /// The new untracked files to capture, and those that `earlier` holds. `extras` is told of the rest.
    fn untracked_in_scope(
        &self,
        untracked: &[BString],
        scope: Scope,
        earlier: Option<&Snapshot>,
        extras: &mut Extras,
    ) -> Result<(Vec<BString>, Vec<BString>)> {
        let out_of_reach = PathSet::new(earlier.iter().flat_map(|earlier| &earlier.extras.ignored));
        let too_large = PathSet::new(earlier.iter().flat_map(|earlier| &earlier.extras.skipped));
        let earlier_files = earlier.map(|earlier| self.repo.files(earlier.work));
        let (mut wanted, mut new, mut known) = (Vec::new(), Vec::new(), Vec::new());
        for path in untracked {
            if let Some(files) = &earlier_files
                && files.leaf(path)?.is_some()
            {
                known.push(path.clone());
            } else if out_of_reach.covers(path) {
                extras.ignored.push(RawPath::new(path));
            } else if !(scope.is_leftover)(&path.to_str_lossy()) {
                new.push(path.clone());
            }
        }
        let folder = scope.folder.or(earlier.and_then(|earlier| earlier.extras.ignored_folder.as_deref()));
        if let Some(folder) = folder.filter(|folder| PathSet::new(&extras.ignored).covers(folder.as_bytes())) {
            new.extend(self.untracked_under(&[folder])?);
            extras.ignored_folder = Some(folder.to_owned());
        }
        let size_of = |path: &BString| match path.ends_with(b"/") || too_large.covers(path) {
            true => u64::MAX,
            false => self.size_on_disk(path.as_bstr()),
        };
        let sizes: Vec<u64> = new.iter().map(size_of).collect();
        for (path, fits) in new.into_iter().zip(fitting(&sizes, scope.max_file_bytes)) {
            if fits { wanted.push(path) } else { extras.skipped.push(RawPath::new(&path)) }
        }
        Ok((wanted, known))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_largest_untracked_files_are_left_out_first() {
        let sizes = [[30 << 20, 24 << 20].as_slice(), &[20 << 20; 12], &[1]].concat();
        assert_eq!(super::fitting(&sizes, 25 << 20), [[false; 2].as_slice(), &[true; 13]].concat());
    }
}
