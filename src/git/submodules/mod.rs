//! Submodules: which commit each has checked out, and what else is in it.
//!
//! A tree holds only a submodule's commit. Its files are in no snapshot, and every worktree has a
//! repository of its own for it, which has none of the commits that were made in another.

mod commits;
mod update;

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::command::Git;
use super::{Checkout, LeafKind, Oid, parse_config_section};

/// A submodule's path from the worktree's root, and the commit that is recorded for it.
pub type Gitlink = (BString, Oid);

/// What submodules hold besides their recorded commits, by paths from the worktree's root.
#[derive(Default)]
pub struct InSubmodules {
    /// Those that have another commit checked out.
    pub moved: Vec<BString>,
    pub edited: Vec<BString>,
    pub untracked: Vec<BString>,
    /// An ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
}

/// One that is checked out.
struct Submodule {
    path: BString,
    folder: PathBuf,
}

/// An entry of a submodule's index.
struct Listed {
    path: BString,
    gitlink: Option<Oid>,
    /// Whether `git status` is told not to look at it.
    is_overlooked: bool,
}

impl Submodule {
    fn git(&self, args: &[&str]) -> Git {
        Git::new(&self.folder, args)
    }

    fn head(&self) -> Option<Oid> {
        self.git(&["rev-parse", "--verify", "HEAD"]).run_for_oid().ok()
    }

    fn git_dir(&self) -> Result<PathBuf> {
        Ok(self.git(&["rev-parse", "--absolute-git-dir"]).run()?.trim_end().to_path_lossy().into_owned())
    }

    fn path_of(&self, inner: &[u8]) -> BString {
        bstr::join("/", [&self.path[..], inner]).into()
    }

    fn listed(&self) -> Result<Vec<Listed>> {
        let entry = |line: &[u8]| {
            let (fields, path) = line.split_once_str("\t")?;
            let [tag, mode, id, _] = fields.split_str(" ").collect::<Vec<_>>()[..] else { return None };
            let is_gitlink = LeafKind::from_octal(mode) == Some(LeafKind::Submodule);
            Some(Listed {
                path: self.path_of(path),
                gitlink: Oid::from_hex(id).ok().filter(|_| is_gitlink),
                is_overlooked: matches!(tag, b"h" | b"s" | b"S") && self.folder.join(path.to_path_lossy()).exists(),
            })
        };
        Ok(self.git(&["ls-files", "-z", "--stage", "-v"]).run()?.split_str("\0").filter_map(entry).collect())
    }

    /// Those of its own submodules.
    fn gitlinks(&self) -> Result<Vec<Gitlink>> {
        Ok(self.listed()?.into_iter().filter_map(|entry| Some((entry.path, entry.gitlink?))).collect())
    }
}

fn is_checked_out(folder: &Path) -> bool {
    folder.join(".git").exists()
}

impl Checkout<'_> {
    fn submodule(&self, path: &[u8]) -> Option<Submodule> {
        let folder = self.path_of(path.as_bstr());
        let is_inside = || crate::files::require_inside(self.root(), path.to_path_lossy()).is_ok();
        (is_checked_out(&folder) && is_inside()).then(|| Submodule { path: path.into(), folder })
    }

    /// The submodules of `tree`. They are found by its `.gitmodules`, which spares a walk through all of it.
    pub fn gitlinks(&self, tree: Oid) -> Result<Vec<Gitlink>> {
        let (files, mut found) = (self.repo.files(tree), Vec::new());
        let Some(list) = files.leaf(".gitmodules")?.filter(|leaf| leaf.kind.is_file()) else { return Ok(found) };
        let entries = parse_config_section(&self.repo.blob(list.id)?.to_str_lossy(), "submodule").unwrap_or_default();
        for (_, path) in entries.into_iter().filter(|(key, _)| key.ends_with(".path")) {
            let leaf = files.leaf(&path)?.filter(|leaf| leaf.kind == LeafKind::Submodule);
            found.extend(leaf.map(|leaf| (path.into(), leaf.id)));
        }
        Ok(found)
    }

    /// Looks into the submodules of `tree`, and into theirs.
    pub fn in_submodules(&self, tree: Oid) -> Result<InSubmodules> {
        self.look_into(self.gitlinks(tree)?)
    }

    pub(super) fn look_into(&self, mut pending: Vec<Gitlink>) -> Result<InSubmodules> {
        let mut found = InSubmodules::default();
        while let Some((path, id)) = pending.pop() {
            let Some(submodule) = self.submodule(&path) else {
                // Git sees nothing that is put in the folder of a submodule that is not checked out.
                for entry in std::fs::read_dir(self.path_of(path.as_bstr())).into_iter().flatten() {
                    found.untracked.push(bstr::join("/", [&path[..], entry?.file_name().as_encoded_bytes()]).into());
                }
                continue;
            };
            found.moved.extend((submodule.head() != Some(id)).then_some(path));
            let status = submodule.git(&["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"]);
            let status = status.args(["--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"]);
            for (sides, inner) in status.run()?.split_str("\0").filter_map(|line| line.split_at_checked(3)) {
                let list = match sides {
                    b"?? " => &mut found.untracked,
                    b"!! " => &mut found.ignored,
                    _ => &mut found.edited,
                };
                list.push(submodule.path_of(inner));
            }
            for Listed { path, gitlink, is_overlooked } in submodule.listed()? {
                match gitlink {
                    Some(id) => pending.push((path, id)),
                    None => found.edited.extend(is_overlooked.then_some(path)),
                }
            }
        }
        Ok(found)
    }
}
