//! Ticks that appear in people's own checkout while an agent runs. The agent may have made them, so
//! they are left where they are and never come over to the feature.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::inputs::known;
use crate::files::{Disk, Files};
use crate::git::{Leaf, Oid, Worktree};
use crate::runner::Session;
use crate::spec::tasks;
use crate::workflow::TASKS;

/// The keys of the feature's ticked tasks in `tree`.
pub(super) fn ticked(session: &Session, tree: Oid) -> Result<BTreeSet<String>> {
    let bytes = session.context.repo.files(tree).read(&session.file(TASKS))?.unwrap_or_default();
    Ok(tasks::parse(&bytes).tasks.into_iter().filter(|task| task.done).map(|task| task.key).collect())
}

/// Remembers the ticks that `origin` has gained since its files last came over.
pub fn doubt_ticks(session: &Session, origin: &Worktree) -> Result<()> {
    let (repo, path, known) = (&session.context.repo, session.file(TASKS), known(session, origin)?);
    let Ok(Some(bytes)) = Disk(origin.path.clone()).read(&path) else { return Ok(()) };
    if repo.files(known).leaf(&path)?.map(|leaf| leaf.id) == Some(repo.blob_id(&bytes)?) {
        return Ok(());
    }
    let (earlier, doubted) = (ticked(session, known)?, session.store().memo(session.id())?.doubted);
    let for_people = session.store().recorded(session.id())?.state.progress.needs_person;
    let is_new = |key: &String| !earlier.contains(key) && !doubted.contains(key) && !for_people.contains_key(key);
    let fresh = tasks::parse(&bytes).tasks.into_iter().filter(|task| task.done && is_new(&task.key));
    let (keys, ids): (Vec<String>, Vec<String>) = fresh.map(|task| (task.key, task.id)).unzip();
    if keys.is_empty() {
        return Ok(());
    }
    session.runner.warn(format!(
        "ticks made in {} while an agent was running do not count: {}. If they are yours, tick them in the feature's worktree",
        origin.path.join(&path).display(),
        ids.join(", ")
    ));
    session.store().write(|transaction| transaction.amend_memo(session.id(), |memo| memo.doubted.extend(keys)))
}

/// `tree` without these ticks.
pub(super) fn without(session: &Session, tree: Oid, doubted: &BTreeSet<String>) -> Result<Oid> {
    let (repo, path) = (&session.context.repo, session.file(TASKS));
    let Some(leaf) = repo.files(tree).leaf(&path)?.filter(|leaf| leaf.kind.is_file()).filter(|_| !doubted.is_empty())
    else {
        return Ok(tree);
    };
    let keys: Vec<String> = ticked(session, tree)?.intersection(doubted).cloned().collect();
    let id = repo.write_blob(&tasks::set_done(&repo.blob(leaf.id)?, &keys, false)?)?;
    repo.edit_tree(tree, [(path.as_bytes().as_bstr(), Some(Leaf { id, ..leaf }))])
}
