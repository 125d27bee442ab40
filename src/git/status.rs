//! `git status`, parsed.
//!
//! `sieve` first rules out the files that cannot have changed. git then judges only what is left, so
//! filters, ignore rules and submodules mean what they do to git, and a clean worktree starts no process.

use std::path::Path;

use anyhow::{Result, anyhow};
use bstr::{BString, ByteSlice};

use super::{Checkout, Leaf, LeafKind, Oid};

#[derive(Default)]
pub(super) struct Status {
    pub tracked: Vec<Tracked>,
    /// A name that ends with a slash is another repository.
    pub untracked: Vec<BString>,
    /// As the patterns name them: an ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
    /// The only paths that were looked at, unless all were.
    pub suspects: Option<Vec<BString>>,
}

/// A tracked path that differs somewhere between HEAD, the index and the working tree.
pub(super) struct Tracked {
    pub path: BString,
    pub staged: Option<Leaf>,
    pub differs_from_head: bool,
    pub differs_on_disk: bool,
    pub kind_on_disk: Option<LeafKind>,
    pub conflicted: bool,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(unix), expect(dead_code, reason = "there is no sieve to use the cache"))]
pub(super) enum Purpose<'a> {
    /// With `refreshes`, git may rewrite the index so that later scans need not read unchanged files.
    Snapshot { refreshes: bool },
    /// One of many worktrees that are scanned side by side. Changes inside submodules count too.
    Board { cache: Option<&'a Path> },
}

impl Status {
    fn parse(porcelain: &[u8]) -> Result<Status> {
        let mut status = Status::default();
        for line in porcelain.split_str("\0") {
            match line {
                [b'?', b' ', path @ ..] => status.untracked.push(path.into()),
                [b'!', b' ', path @ ..] => status.ignored.push(path.into()),
                [b'1', ..] => status.tracked.push(Tracked::changed(line)?),
                [b'u', ..] => status.tracked.push(Tracked::unmerged(line)?),
                _ => {}
            }
        }
        Ok(status)
    }
}

impl Tracked {
    fn changed(line: &[u8]) -> Result<Tracked> {
        let [_, sides, _, _, index_mode, disk_mode, _, index_id, path] = fields(line)?;
        // An entry from `git add -N` has no content in the index.
        let staged = leaf(index_mode, index_id)?;
        let is_empty_intent = staged.is_some_and(|leaf| leaf.id.is_empty_blob()) && sides == b".A";
        Ok(Tracked {
            path: path.into(),
            staged: staged.filter(|_| !is_empty_intent),
            differs_from_head: sides[0] != b'.',
            differs_on_disk: sides[1] != b'.',
            kind_on_disk: LeafKind::from_octal(disk_mode),
            conflicted: false,
        })
    }

    fn unmerged(line: &[u8]) -> Result<Tracked> {
        let [_, _, _, _, our_mode, _, disk_mode, _, our_id, _, path] = fields(line)?;
        Ok(Tracked {
            path: path.into(),
            staged: leaf(our_mode, our_id)?,
            differs_from_head: true,
            differs_on_disk: true,
            kind_on_disk: LeafKind::from_octal(disk_mode),
            conflicted: true,
        })
    }
}

/// The last one is a path, and keeps its spaces.
fn fields<const COUNT: usize>(line: &[u8]) -> Result<[&[u8]; COUNT]> {
    let fields: Vec<&[u8]> = line.splitn_str(COUNT, " ").collect();
    fields.try_into().map_err(|_| anyhow!("unexpected line from git status: {}", line.as_bstr()))
}

fn leaf(mode: &[u8], id: &[u8]) -> Result<Option<Leaf>> {
    LeafKind::from_octal(mode).map(|kind| Ok(Leaf { kind, id: Oid::from_hex(id)? })).transpose()
}

impl Checkout<'_> {
    pub(super) fn index(&self) -> Result<gix::index::File> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        Ok(gix::index::File::at(self.worktree.git_dir.join("index"), self.repo.inner.object_hash(), true, options)?)
    }

    /// The only paths that can differ from HEAD, or none if that cannot be told.
    #[cfg(unix)]
    fn suspects(&self, index: &gix::index::File, purpose: Purpose) -> Option<Vec<BString>> {
        // git keeps the tree that the index would make, for as long as nothing is staged.
        let head_tree = self.repo.tree_of(self.head_commit().ok()?).ok()?;
        index.tree().filter(|tree| tree.num_entries.is_some() && tree.id == head_tree)?;
        let (cache, usual, threads) = match purpose {
            Purpose::Board { cache } => (cache, 0, super::walk::Threads::One),
            Purpose::Snapshot { .. } => (None, self.usual_permissions(), super::walk::Threads::AsNeeded),
        };
        super::sieve::suspects(self.root(), index, cache, usual, threads)
    }

    #[cfg(not(unix))]
    fn suspects(&self, _: &gix::index::File, _: Purpose) -> Option<Vec<BString>> {
        None
    }

    /// Without `index`, as when it is unreadable, all is left to git.
    pub(super) fn status(&self, index: Option<&gix::index::File>, purpose: Purpose) -> Result<Status> {
        let suspects = index.and_then(|index| self.suspects(index, purpose));
        if suspects.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Status { suspects, ..Status::default() });
        }
        let git = self.git(&["--literal-pathspecs", "status", "--porcelain=v2", "-z", "--no-renames"]);
        let git = match purpose {
            Purpose::Snapshot { refreshes: true } => git.arg("--ignore-submodules=dirty"),
            Purpose::Snapshot { .. } => git.arg("--ignore-submodules=dirty").env("GIT_OPTIONAL_LOCKS", "0"),
            Purpose::Board { .. } => git.env("GIT_OPTIONAL_LOCKS", "0"),
        };
        let paths = suspects.iter().flatten().map(|path| path.to_os_str_lossy());
        let output = git.args(["--untracked-files=all", "--ignored=matching", "--"]).args(paths).run()?;
        Ok(Status { suspects, ..Status::parse(&output)? })
    }
}
