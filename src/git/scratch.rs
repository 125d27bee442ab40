//! An index for one job, so that git's filters can be run without touching the user's.

use anyhow::Result;
use bstr::BStr;

use super::command::Git;
use super::{Checkout, Leaf};

pub(super) struct ScratchIndex<'a> {
    checkout: Checkout<'a>,
    folder: tempfile::TempDir,
}

impl Checkout<'_> {
    pub(super) fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::Builder::new().prefix("speckit-").tempdir_in(&self.worktree.git_dir)?)
    }
}

impl<'a> ScratchIndex<'a> {
    pub fn new<'p>(
        checkout: Checkout<'a>,
        entries: impl IntoIterator<Item = (&'p BStr, Option<Leaf>)>,
    ) -> Result<Self> {
        let index = ScratchIndex { checkout, folder: checkout.scratch_folder()? };
        index.git(&["update-index", "--add", "-z", "--index-info"]).stdin(checkout.index_entries(entries)).run()?;
        Ok(index)
    }

    pub fn git(&self, args: &[&str]) -> Git {
        let plain =
            ["core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false", "core.safecrlf=false"];
        let args: Vec<&str> =
            plain.into_iter().flat_map(|setting| ["-c", setting]).chain(args.iter().copied()).collect();
        self.checkout.git(&args).env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }
}
