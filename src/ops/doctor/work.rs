//! What runs that ended badly have left behind: claims, open steps, worktrees and locks.

use std::time::Duration;

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Worktree;
use crate::ops::{live_claim_of, shown, watch};
use crate::runner::transaction::Open;
use crate::runner::{command_for, command_in, workspace};
use crate::store::Timestamp;

/// `git commit` holds the index's lock while its editor is open.
const LONGEST_LOCK: Duration = Duration::from_secs(10 * 60);
/// A ref is locked only while its `reference-transaction` hook runs.
const LONGEST_REF_LOCK: Duration = Duration::from_secs(3);

pub(super) fn base(context: &Context, exam: &mut Exam) -> Result<()> {
    context.base_tip().map(|_| exam.ok(&context.base))
}

pub(super) fn claims(context: &Context, exam: &mut Exam) -> Result<()> {
    let (store, mut live) = (context.store(), 0);
    for record in store.all_claims()? {
        let feature = &record.feature;
        for claim in &record.claims {
            let holder = &claim.holder;
            if store.is_live(claim) {
                live += 1;
            } else if holder.clone == store.clone_id() && holder.worktree.is_none() {
                let message = format!("{feature} is claimed by {}, which has ended", holder.name);
                let hint = "`git speckit doctor --fix` frees it, and so does the next run.";
                let free = || watch::free_claim(context, feature, claim).map(|_| "The claim was freed.".to_owned());
                exam.add_fixable(Level::Warning, Failure::new(Code::DeadClaim, message, hint), free);
            } else {
                // Its holder may still finish, as long as nobody takes the work over.
                let message = format!("the lease of {} on {feature} ended {} ago", holder.name, claim.expires.age());
                let hint = format!("`{}` takes the work over.", command_for("run", feature));
                exam.add(Level::Note, Failure::new(Code::LeaseEnded, message, hint));
            }
        }
    }
    exam.ok_unless_found(if live == 0 { "none held".to_owned() } else { format!("{live} held") });
    Ok(())
}

pub(super) fn worktrees(context: &Context, exam: &mut Exam) -> Result<()> {
    let all = context.repo.worktrees()?;
    for worktree in all.iter().filter(|worktree| !worktree.is_being_added()) {
        exam.run(exam.check, |exam| one_worktree(context, worktree, exam));
    }
    exam.ok_unless_found(format!("{}, with no step cut short", all.len()));
    Ok(())
}

fn one_worktree(context: &Context, worktree: &Worktree, exam: &mut Exam) -> Result<()> {
    let (store, path) = (context.store(), shown(&worktree.path));
    let quoted = shell_words::quote(&path);
    if !worktree.path.exists() {
        // It may be on a disk that is not mounted, so this is left to the user.
        let hint = format!(
            "If it was moved, run `git worktree repair NEW_PATH`. If not, `git speckit worktree remove {quoted}`."
        );
        let level = if worktree.is_locked() { Level::Note } else { Level::Warning };
        exam.add(level, Failure::new(Code::WorktreeGone, format!("{path} is gone"), hint));
    } else if let Err(error) = context.repo.checkout(worktree).require_valid() {
        exam.add(Level::Warning, Failure::of(&error));
    }
    if let Err(error) = workspace::require_restored(context, worktree) {
        exam.add(Level::Error, Failure::of(&error));
    }
    if let Some(target) = store.restoring(worktree)? {
        let message = format!("a rollback or an undo in {path} was cut short");
        let hint = format!("Finish it with `{} {}`.", command_in(&worktree.path, "rollback"), target.id());
        exam.add(Level::Error, Failure::new(Code::RestoreUnfinished, message, hint));
    }
    if let Some(open) = Open::find(context, worktree)?
        && live_claim_of(context, &open)?.is_none()
    {
        let (feature, work) = (&open.attempt.feature, &open.attempt.work);
        let is_done = context.catalog()?.load_id(feature).is_ok_and(|loaded| loaded.feature.merged);
        let how = match (is_done, open.is_answered()) {
            (true, _) => "saves the attempt and ends it, as the feature is done",
            (_, true) => "goes on from its gates",
            _ => "saves the attempt and repeats it",
        };
        let hint = format!("`{}` {how}.", command_for("step", feature));
        let message = format!("{work} of {feature} was cut short in {path}");
        exam.add(Level::Warning, Failure::new(Code::StepUnfinished, message, hint));
    }
    Ok(())
}

pub(super) fn locks(context: &Context, exam: &mut Exam) -> Result<()> {
    let remove = |lock: &std::path::Path| format!("`rm {}`", shell_words::quote(&shown(lock)));
    let abandoned = context.repo.abandoned_locks();
    for lock in &abandoned {
        let message = format!("a git that was killed has left {}", lock.display());
        let problem = Failure::new(Code::AbandonedLock, message, format!("Run {}.", remove(lock)));
        exam.add_fixable(
            Level::Warning,
            problem,
            || Ok(std::fs::remove_file(lock).map(|()| "It was removed.".into())?),
        );
    }
    let worktrees = context.repo.worktrees()?;
    let of_checkouts = worktrees.iter().flat_map(|worktree| context.repo.checkout(worktree).ref_locks());
    let indexes = worktrees.iter().map(|worktree| worktree.git_dir.join("index.lock"));
    let of_refs = ["packed-refs.lock", "reftable/tables.list.lock"].map(|name| context.repo.common_dir().join(name));
    let all = indexes
        .chain(of_refs)
        .map(|lock| (lock, LONGEST_LOCK))
        .chain(of_checkouts.map(|lock| (lock, LONGEST_REF_LOCK)));
    for (lock, longest) in all.filter(|(lock, _)| !abandoned.contains(lock)) {
        let made = lock.metadata().and_then(|file| file.modified()).map(Timestamp::from);
        if let Some(made) = made.ok().filter(|made| Timestamp::now().since(*made) > longest) {
            let message = format!("{} is {} old, and is in git's way", lock.display(), made.age());
            let hint = format!("If no git is running there, run {}.", remove(&lock));
            exam.add(Level::Warning, Failure::new(Code::GitLocked, message, hint));
        }
    }
    exam.ok_unless_found("none left behind");
    Ok(())
}
