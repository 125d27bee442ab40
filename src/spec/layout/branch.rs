//! A branch that has no spec folder, dressed as a feature so that claims, steps and landing serve it too.

use super::{Folder, Layout};

/// A branch's name cannot hold a colon, so the id says which branch is meant.
const PREFIX: &str = "branch:";

/// No step may write below `.speckit`, so this folder stays empty.
const NO_FOLDER: &str = ".speckit/no-feature";

impl Folder {
    pub fn for_branch(branch: &str) -> Folder {
        Folder { id: format!("{PREFIX}{branch}"), path: NO_FOLDER.to_owned(), layout: Layout::Speckit }
    }

    /// The stand-in that this id names, if it names one.
    pub fn for_branch_id(id: &str) -> Option<Folder> {
        id.strip_prefix(PREFIX).map(Folder::for_branch)
    }

    pub fn is_bare_branch(&self) -> bool {
        self.path == NO_FOLDER
    }
}
