//! Which commit last changed each line.

use std::ops::RangeInclusive;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Oid, Repo};
use crate::fail;

#[derive(Clone, Debug)]
pub struct Blamed {
    pub line: usize,
    /// None for a line that is not committed.
    pub commit: Option<Oid>,
    /// The file's path and the line's number in that commit.
    pub path: BString,
    pub original_line: usize,
}

impl Repo {
    /// Blames `path`, given from the root, as it is in `commit` or else in this worktree.
    pub fn blame(&self, commit: Option<Oid>, path: &[u8], lines: Option<RangeInclusive<usize>>) -> Result<Vec<Blamed>> {
        // People set this for all their repositories, and git gives up in one that lacks the file.
        let listed = self.inner.config_snapshot().trusted_path("blame.ignoreRevsFile").ok().flatten();
        let is_missing = listed.is_some_and(|file| !self.top().join(file).exists());
        let blame = (self.git(&["blame", "--incremental", "--no-textconv"]))
            .args(is_missing.then_some("--no-ignore-revs-file"))
            .args(lines.map(|lines| format!("-L{},{}", lines.start(), lines.end())))
            .args(commit.map(|commit| commit.to_string()));
        let output = blame.arg("--").arg(path.to_os_str()?).output()?;
        if !output.success() {
            fail!(
                CannotBlame,
                output.stderr.to_str_lossy().trim().trim_start_matches("fatal: "),
                "Name a committed file and, if you like, one of its lines, as in src/main.rs:12."
            );
        }
        let (mut blamed, mut hunk) = (Vec::new(), None::<(Oid, [usize; 3])>);
        // A hunk opens with its commit and line numbers, and closes with its file's name.
        for row in output.stdout.lines() {
            match (hunk, row.strip_prefix(b"filename ")) {
                (None, _) => hunk = parse_hunk(&row.to_str_lossy()),
                (Some((id, [original, first, count])), Some(quoted)) => {
                    let path = gix::quote::ansi_c::undo(quoted.as_bstr())?.0.into_owned();
                    blamed.extend((0..count).map(|offset| Blamed {
                        line: first + offset,
                        commit: Some(id).filter(|id: &Oid| !id.is_null()),
                        path: path.clone(),
                        original_line: original + offset,
                    }));
                    hunk = None;
                }
                (Some(_), None) => {}
            }
        }
        blamed.sort_by_key(|blamed| blamed.line);
        Ok(blamed)
    }
}

fn parse_hunk(row: &str) -> Option<(Oid, [usize; 3])> {
    let (id, numbers) = row.split_once(' ')?;
    let numbers: Vec<usize> = numbers.split(' ').map_while(|number| number.parse().ok()).collect();
    Some((id.parse().ok()?, numbers.try_into().ok()?))
}
