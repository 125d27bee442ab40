//! What a worktree holds besides what a snapshot saves, sorted into what is saved too, what can be
//! built again, and what would be lost.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::provision::{carried, is_written_since_ready};
use crate::catalog::Context;
use crate::git::{Checkout, RawPath, Scan, Snapshot, Worktree};
use crate::project::is_leftover;
use crate::store::{Removal, SavedKind, Timestamp};

/// An ignored folder with more files than this is not small.
const MAX_FILES: usize = 1000;

/// Names of what tools build or download. Such a folder is saved only if it is small.
const OUTPUT: [&str; 20] = [
    ".cache",
    ".dart_tool",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".terraform",
    "Pods",
    "_build",
    "bin",
    "build",
    "coverage",
    "deps",
    "dist",
    "node_modules",
    "obj",
    "out",
    "target",
    "vendor",
    "venv",
];

#[derive(Default)]
pub struct Inventory {
    /// Saved byte for byte, in a ref that is never synced.
    pub small: Vec<BString>,
    /// Too large to save, and not known to be build output.
    pub large: Vec<BString>,
    /// Why it holds files of another repository.
    pub foreign: Option<String>,
    /// Why it holds commits that somebody may want to push from there.
    pub unpushed: Option<String>,
}

enum Weight {
    Small(Vec<BString>),
    Large,
    Repository(BString),
}

fn weigh(checkout: Checkout, path: &[u8], mut bytes_left: u64) -> Result<Weight> {
    let (mut files, mut pending) = (Vec::new(), vec![BString::from(path)]);
    while let Some(path) = pending.pop() {
        let full = checkout.path_of(path.as_bstr());
        let metadata = full.symlink_metadata()?;
        if metadata.is_dir() {
            if full.join(".git").exists() {
                return Ok(Weight::Repository(path));
            }
            for entry in std::fs::read_dir(&full)? {
                pending.push(bstr::join("/", [&path[..], entry?.file_name().as_encoded_bytes()]).into());
            }
        } else if metadata.is_file() || metadata.is_symlink() {
            files.push(path);
            match bytes_left.checked_sub(metadata.len()).filter(|_| files.len() <= MAX_FILES) {
                Some(left) => bytes_left = left,
                None => return Ok(Weight::Large),
            }
        }
    }
    Ok(Weight::Small(files))
}

fn is_output(path: &[u8], full: &Path) -> bool {
    path.split_str("/").any(|part| OUTPUT.iter().any(|name| name.as_bytes() == part))
        || full.join("CACHEDIR.TAG").exists()
}

impl Inventory {
    /// `scan` spares looking at the files again.
    pub fn take(context: &Context, worktree: &Worktree, scan: Option<&Scan>) -> Result<Inventory> {
        let (checkout, limit) = (context.repo.checkout(worktree), context.settings.max_file_bytes);
        let unpushed = checkout.submodule_with_own_commits()?;
        let unpushed = unpushed.map(|name| format!("the submodule {name} has commits that are not pushed"));
        let mut inventory = Inventory { unpushed, ..Inventory::default() };
        if !worktree.is_valid() {
            return Ok(inventory);
        }
        let scan = scan.cloned().map_or_else(|| checkout.scan(None), Ok)?;
        let (embedded, inside) = checkout.salvage_submodules()?;
        let uncommitted = super::work_in_submodules(worktree, &inside);
        inventory.foreign = (embedded.map(|path| format!("{path} is a repository of its own")))
            .or(uncommitted.map(|files| format!("a submodule has files that are not committed: {files}")));
        inventory.small = checkout.overlooked_files();
        // A snapshot leaves out untracked files that are large, and other repositories.
        let is_left_out = |path: &&BString| {
            checkout.path_of(path.as_bstr()).symlink_metadata().is_ok_and(|it| path.ends_with(b"/") || it.len() > limit)
        };
        for path in scan
            .ignored
            .iter()
            .chain(&inside.ignored)
            .chain(&inside.untracked)
            .chain(scan.changed.iter().filter(is_left_out))
        {
            let path = path.trim_end_with(|c| c == '/');
            if is_leftover(&path.to_str_lossy()) {
                continue;
            }
            match weigh(checkout, path, limit)? {
                Weight::Small(files) => inventory.small.extend(files),
                _ if is_output(path, &checkout.path_of(path.as_bstr())) => {}
                Weight::Large => inventory.large.push(path.into()),
                Weight::Repository(path) => inventory.foreign = Some(format!("{path} is a repository of its own")),
            }
        }
        Ok(inventory)
    }

    /// Why removing the worktree would lose something, if it would.
    pub fn at_risk(&self) -> Option<String> {
        let large = bstr::join(", ", &self.large);
        let too_large = (!large.is_empty()).then(|| format!("{} is too large to save", large.as_bstr()));
        self.unpushed.clone().or(self.foreign.clone()).or(too_large)
    }

    /// Leaves out what the tool can bring back by itself: build output, the files that the set-up left,
    /// and submodules' commits, which outlive the worktree.
    pub fn only_work(mut self, checkout: Checkout) -> Inventory {
        let carried = carried(checkout.worktree);
        let is_work = |path: &BString| {
            let full = checkout.path_of(path.as_bstr());
            !is_output(path, &full) && (!carried.contains(path) || is_written_since_ready(checkout.worktree, &full))
        };
        self.small.retain(is_work);
        self.large.retain(is_work);
        Inventory { unpushed: None, ..self }
    }

    /// Saves `snapshot` and the small files, for `worktree restore`. `undo` in the worktree `from` brings
    /// back a whole `batch`.
    pub fn back_up(
        &self,
        context: &Context,
        worktree: &Worktree,
        snapshot: &Snapshot,
        from: Option<&Worktree>,
        batch: &str,
    ) -> Result<Removal> {
        let (ignored, permissions) = context.repo.checkout(worktree).store_exactly(&self.small)?;
        let about = Removal {
            name: worktree.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            path: RawPath::new(worktree.path.as_os_str().as_encoded_bytes()),
            timestamp: Timestamp::now(),
            removed_from: from.map(Worktree::id),
            batch: batch.to_owned(),
            permissions,
        };
        context.store().write(|transaction| {
            let label = format!("before removing {}", about.name);
            let saved = transaction.save(SavedKind::Backup, &label, worktree, snapshot, None, &[])?;
            transaction.keep_removed(about, &saved, ignored)
        })
    }
}
