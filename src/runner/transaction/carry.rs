//! Carrying uncommitted work from the commit on which it began over to a later one. The task list,
//! the journal and the progress table are joined by what they mean, so that they never conflict.

use anyhow::Result;
use bstr::ByteSlice;

use crate::files::Files;
use crate::git::{Change, Leaf, Merged, Oid, Repo, Snapshot};
use crate::spec::docs::{journal, progress};
use crate::spec::layout::Folder;
use crate::spec::tasks::{self, TaskFile};
use crate::spec::text::decode;
use crate::workflow::rules::PROGRESS_TABLE;
use crate::workflow::{JOURNAL, TASKS};

/// The tree `onto` with the change from `base` to `work`.
pub fn carry(repo: &Repo, folder: &Folder, base: Oid, work: Oid, onto: Oid) -> Result<Merged> {
    carry_in(repo, &folder.path, base, work, onto)
}

/// The same, for the feature whose folder has this path.
pub fn carry_in(repo: &Repo, folder: &str, base: Oid, work: Oid, onto: Oid) -> Result<Merged> {
    let (task_list, journal) = (format!("{folder}/{TASKS}"), format!("{folder}/{JOURNAL}"));
    let mut trees = [base, work, onto];
    for path in [task_list.as_str(), journal.as_str(), PROGRESS_TABLE] {
        let files = trees.map(|tree| repo.files(tree));
        let [old, ours, theirs] = [files[0].leaf(path)?, files[1].leaf(path)?, files[2].leaf(path)?];
        let Some(leaf) = ours.filter(|leaf| leaf.kind.is_file() && theirs.is_some() && ours != old && theirs != old)
        else {
            continue;
        };
        let read = |side: usize| anyhow::Ok(files[side].read(path)?.unwrap_or_default());
        let versions = [read(0)?, read(1)?, read(2)?];
        let [old, ours, theirs] = &versions;
        let everywhere = |joined: Vec<u8>| [joined.clone(), joined.clone(), joined];
        let agreed = match path {
            PROGRESS_TABLE => everywhere(progress::merge(old, ours, theirs).unwrap_or_else(|| theirs.clone())),
            _ if path == journal => everywhere(with_new_entry(old, ours, theirs)),
            _ => with_all_ticks(versions)?,
        };
        for (tree, bytes) in trees.iter_mut().zip(agreed) {
            let leaf = Leaf { id: repo.write_blob(&bytes)?, ..leaf };
            *tree = repo.edit_tree(*tree, [(path.as_bytes().as_bstr(), Some(leaf))])?;
        }
    }
    repo.merge_trees(trees[0], trees[2], trees[1])
}

/// Drops what `snapshot` knows about the changed files besides their content, which is void now.
pub fn forget_details(repo: &Repo, snapshot: &mut Snapshot, changed: &[Change]) -> Result<()> {
    snapshot.unfiltered = repo.edit_tree(snapshot.unfiltered, changed.iter().map(|it| (it.path.as_ref(), None)))?;
    snapshot.extras.permissions.retain(|(path, _)| !changed.iter().any(|change| change.path == path.as_bstr()));
    Ok(())
}

fn with_new_entry(old: &[u8], ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let (old, ours) = (decode(old), decode(ours));
    journal::append(theirs, ours.strip_prefix(old.trim_end()).unwrap_or_default())
}

/// The three versions of a task list, each with every tick that either side has added.
fn with_all_ticks(versions: [Vec<u8>; 3]) -> Result<[Vec<u8>; 3]> {
    let files = versions.each_ref().map(|bytes| tasks::parse(bytes));
    let ticked = |file: &TaskFile| -> std::collections::HashSet<String> {
        file.tasks.iter().filter(|task| task.done).map(|task| task.key.clone()).collect()
    };
    let (old, new) = (ticked(&files[0]), [ticked(&files[1]), ticked(&files[2])]);
    let mut agreed: [Vec<u8>; 3] = Default::default();
    for ((bytes, file), agreed) in versions.iter().zip(&files).zip(&mut agreed) {
        let keys = file.tasks.iter().map(|task| task.key.clone());
        let added: Vec<String> =
            keys.filter(|key| !old.contains(key) && new.iter().any(|side| side.contains(key))).collect();
        *agreed = tasks::set_done(bytes, &added, true)?;
    }
    Ok(agreed)
}
