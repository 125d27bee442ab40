//! `git status`, parsed.

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::{Checkout, Leaf, LeafKind, Oid};

#[derive(Default)]
pub(super) struct Status {
    pub tracked: Vec<Tracked>,
    /// A name that ends with a slash is another repository.
    pub untracked: Vec<BString>,
    /// As the patterns name them: an ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
}

/// A tracked path that differs somewhere between HEAD, the index and the working tree.
pub(super) struct Tracked {
    pub path: BString,
    pub staged: Option<Leaf>,
    pub differs_from_head: bool,
    pub differs_on_disk: bool,
    pub kind_on_disk: Option<LeafKind>,
    pub intent_to_add: bool,
    pub conflicted: bool,
}

fn leaf(mode: &[u8], id: &[u8]) -> Result<Option<Leaf>> {
    LeafKind::from_octal(mode).map(|kind| Ok(Leaf { kind, id: Oid::from_hex(id)? })).transpose()
}

impl Checkout<'_> {
    /// With `refreshes`, git may rewrite the index so that later scans need not read unchanged files.
    pub(super) fn status(&self, refreshes: bool) -> Result<Status> {
        let options = ["--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=dirty"];
        let git = self.git(&["status", "--porcelain=v2", "-z"]).args(options);
        let output = if refreshes { git } else { git.env("GIT_OPTIONAL_LOCKS", "0") }.run()?;
        let mut status = Status::default();
        for line in output.split_str("\0").filter(|line| !line.is_empty()) {
            let fields = |count| line.splitn_str(count, " ").collect::<Vec<_>>();
            match line[0] {
                b'?' => status.untracked.push(line[2..].into()),
                b'!' => status.ignored.push(line[2..].into()),
                b'1' => {
                    let [_, sides, _, _, index_mode, disk_mode, _, index_id, path] = fields(9)[..] else {
                        bail!("unexpected line from git status: {}", line.as_bstr())
                    };
                    // An entry from `git add -N` has no content in the index.
                    let staged = leaf(index_mode, index_id)?;
                    let is_empty_intent = staged.is_some_and(|leaf| leaf.id.is_empty_blob()) && sides == b".A";
                    status.tracked.push(Tracked {
                        path: path.into(),
                        staged: staged.filter(|_| !is_empty_intent),
                        differs_from_head: sides[0] != b'.',
                        differs_on_disk: sides[1] != b'.',
                        kind_on_disk: LeafKind::from_octal(disk_mode),
                        intent_to_add: sides[1] == b'A',
                        conflicted: false,
                    });
                }
                b'u' => {
                    let [_, _, _, _, our_mode, _, disk_mode, _, our_id, _, path] = fields(11)[..] else {
                        bail!("unexpected line from git status: {}", line.as_bstr())
                    };
                    status.tracked.push(Tracked {
                        path: path.into(),
                        staged: leaf(our_mode, our_id)?,
                        differs_from_head: true,
                        differs_on_disk: true,
                        kind_on_disk: LeafKind::from_octal(disk_mode),
                        intent_to_add: false,
                        conflicted: true,
                    });
                }
                _ => {}
            }
        }
        Ok(status)
    }
}
