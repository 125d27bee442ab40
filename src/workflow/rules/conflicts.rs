//! Conflict markers, which no gate finds in a file that it does not parse.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Evidence, Ruling};
use crate::files::Files;
use crate::store::Step;

/// Whether the file has the line that opens a conflict, and the one that closes it.
fn markers(files: &dyn Files, path: &str) -> [bool; 2] {
    // A file that is too large to read is data.
    let bytes = files.read(path).ok().flatten().unwrap_or_default();
    ["<<<<<<< ", ">>>>>>> "].map(|marker| bytes.starts_with_str(marker) || bytes.contains_str(format!("\n{marker}")))
}

pub(super) fn check(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    for path in evidence.conflicts.iter().filter(|path| markers(evidence.after, path).contains(&true)) {
        ruling.problems.push(format!("{path} still has conflict markers"));
        ruling.unresolved.push(path.clone());
    }
    // A merge brings other people's files, whatever those hold.
    if evidence.work.goal() == Step::Resolve {
        return Ok(());
    }
    let has_conflict = |files: &dyn Files, path: &str| markers(files, path) == [true; 2];
    for path in evidence.changed.iter().filter(|path| !evidence.conflicts.contains(path)) {
        let is_new = has_conflict(evidence.after, path) && !has_conflict(evidence.baseline, path);
        if is_new && !evidence.request()?.to_lowercase().contains("conflict") {
            ruling.problems.push(format!("{path} has conflict markers"));
        }
    }
    Ok(())
}
