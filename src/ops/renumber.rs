//! `renumber`: a new number for a feature that shares its own with another.
//!
//! Events are never rewritten. The old id ends, so that no clone brings it back, and the new one
//! begins with its state. The folder moves in an ordinary commit on top of the feature's branch.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Acknowledgement, sync};
use crate::catalog::Context;
use crate::fail;
use crate::git::{Checkout, CommitOutcome, Oid, Snapshot, Worktree, branch_ref};
use crate::runner::transaction::subject;
use crate::runner::{Observer, Options, Runner, Session, command_for, sharing, workspace};
use crate::spec::layout::{self, Folder};
use crate::store::{Happened, Id, Kept, Memo, SavedKind, State, Watched};

/// Without `number`, the feature gets the name that the base branch has given its folder, else the next free number.
pub fn renumber(
    context: &Context,
    observer: &dyn Observer,
    feature: &str,
    number: Option<u64>,
) -> Result<Acknowledgement> {
    sync::refresh(context, observer)?;
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let loaded = catalog.load_alone(&catalog.find(feature)?)?;
    let old = &loaded.feature.folder;
    let renamed = catalog.renamed_on_base(&loaded)?;
    let is_followed = |new: &Folder| number.is_none() || number == layout::number(&new.id);
    if renamed.as_ref().is_some_and(|new| !is_followed(new)) {
        catalog.require_not_moved(&loaded)?;
    } else if let Some(why) = catalog.why_number_stays(&loaded)?.filter(|_| renamed.is_none()) {
        let hint = "Renumber the other feature, or go on with both under their full names.";
        fail!(CannotRenumber, format!("{} cannot be renumbered: {why}", old.id), hint);
    }
    let session = Session::open(&runner, old)?;
    session.recover()?;
    session.checkout().require_no_operation()?;
    let origin = catalog.holder_of_uncommitted(old)?.filter(|_| renamed.is_none());
    origin.map(|_| session.load_with_inputs()).transpose()?;

    let _lock = context.store().lock("numbers")?;
    let (new, number) = match renamed {
        Some(new) => (new, None),
        None => numbered(context, old, number).map(|(new, number)| (new, Some(number)))?,
    };
    let change = Move::plan(&session, new, loaded.feature.state.progress.pull.is_some())?;
    change.record(number)?;
    change.follow(origin)?;
    Ok(Acknowledgement {
        message: format!("it was {}, and goes on in {} on {}", old.id, change.new.path, change.branch),
        next: Some(command_for("run", &change.new.id)),
        feature: change.new.id,
    })
}

fn numbered(context: &Context, old: &Folder, number: Option<u64>) -> Result<(Folder, u64)> {
    let number = number.map_or_else(|| context.catalog()?.highest_number().map(|highest| highest + 1), Ok)?;
    require_free(context, number, None)?;
    let id = format!("{number:03}{}", old.id.trim_start_matches(|c: char| c.is_ascii_digit()));
    let path = format!("{}{id}", old.path.strip_suffix(&old.id).unwrap_or_default());
    Ok((Folder { id, path, ..old.clone() }, number))
}

fn require_free(context: &Context, number: u64, except: Option<&str>) -> Result<()> {
    let catalog = context.catalog()?;
    let has_it = |other: &&Folder| layout::number(&other.id) == Some(number) && Some(other.id.as_str()) != except;
    match catalog.folders()?.iter().find(has_it) {
        None => Ok(()),
        Some(other) => fail!(
            NumberTaken,
            format!("{} has the number {number:03}", other.id),
            "Run the command again without a number, for the next one that is free."
        ),
    }
}

struct Move<'a> {
    session: &'a Session<'a>,
    new: Folder,
    before: Snapshot,
    branch: String,
    commit: Oid,
}

impl<'a> Move<'a> {
    /// Makes the commit, which no ref has yet. A branch that `has_pull` keeps its name, which that goes by.
    fn plan(session: &'a Session<'a>, new: Folder, has_pull: bool) -> Result<Move<'a>> {
        let (context, before) = (session.context, session.snapshot(None)?);
        let own = before.branch.clone().unwrap_or_default();
        let is_taken = |name: &str| Ok(context.repo.find_branch(name)?.or(context.remote_branch(name)?).is_some());
        let branch = match own.contains(session.id()) && !has_pull {
            true => workspace::first_free(&own.replacen(session.id(), &new.id, 1), is_taken)?,
            false => own,
        };
        let mut change = Move { session, new, branch, commit: before.head, before };
        let tree = change.moved(change.before.head_tree)?;
        if tree != change.before.head_tree {
            let message = subject(context, &change.new.id, "chore", &format!("renumber from {}", session.id()), &[]);
            change.commit =
                match session.checkout().commit_tree(tree, change.commit, &(message + "\n"), session.hook_limits())? {
                    CommitOutcome::Made(commit) => commit,
                    CommitOutcome::Refused(output) => fail!(
                        CommitFailed,
                        format!("the commit-msg hook refused the commit: {}", output.trim()),
                        "Adjust speckit.commitFormat to suit the hook, then run the command again."
                    ),
                };
        }
        Ok(change)
    }

    /// `tree` with the feature's folder under its new name.
    fn moved(&self, tree: Oid) -> Result<Oid> {
        let (repo, old) = (&self.session.context.repo, &self.session.folder.path);
        let files = repo.diff(repo.empty_tree(), repo.files(tree).folder(old)?.unwrap_or(repo.empty_tree()))?;
        let under = |folder: &str, path: &BString| BString::from([folder.as_bytes(), path].join(&b'/'));
        let edits =
            files.iter().flat_map(|it| [(under(old, &it.path), None), (under(&self.new.path, &it.path), it.after)]);
        repo.edit_tree(tree, edits.collect::<Vec<_>>().iter().map(|(path, leaf)| (path.as_bstr(), *leaf)))
    }

    /// The branch comes first, since with sync on it goes to the remote in one push with the events.
    /// `number` is the one that this move takes, and so has to be free.
    fn record(&self, number: Option<u64>) -> Result<()> {
        let (session, context, name) = (self.session, self.session.context, branch_ref(&self.branch));
        let (earlier, is_shared) = (context.repo.find_ref(&name)?, sharing::remote(context)?.is_some());
        session.write(|transaction| transaction.set(&name, Some(self.commit)))?;
        let recorded = sharing::write_for_all(context, |transaction| {
            if is_shared {
                transaction.take_turn_at_numbering()?;
            }
            number.map(|number| require_free(context, number, Some(&self.new.id))).transpose()?;
            transaction.claims(session.id())?.require(session.id(), &session.held.claim.id)?;
            let mut state = Box::new(State {
                path: Some(self.new.path.clone()),
                branch: Some(self.branch.clone()),
                watched: Watched::default(),
                ..transaction.recorded(session.id())?.state
            });
            // The gates have not seen the tree with the folder in its new place.
            state.progress.verified_ticks = None;
            state.progress.waiting = None;
            state.progress.last_commit = state.progress.last_commit.map(|_| Id(self.commit));
            transaction.append(&self.new.id, Happened::Continued { from: session.id().to_owned(), state })?;
            transaction.append(session.id(), Happened::Renumbered { to: self.new.id.clone() }).map(drop)
        });
        recorded.or_else(|error| context.store().write(|transaction| transaction.set(&name, earlier)).and(Err(error)))
    }

    /// Renames the folder on disk, and in the checkout's `index`.
    fn move_in(&self, checkout: Checkout, index: Oid) -> Result<()> {
        let folder = checkout.root().join(&self.session.folder.path);
        if folder.exists() {
            std::fs::rename(folder, checkout.root().join(&self.new.path))?;
        }
        let staged = self.session.context.repo.diff(index, self.moved(index)?)?;
        checkout.stage(staged.iter().map(|change| (change.path.as_bstr(), change.after)))
    }

    /// Brings the worktree, and what only this clone knows of the feature, along. So too the folder in
    /// `origin`, where it is not committed.
    fn follow(&self, origin: Option<&Worktree>) -> Result<()> {
        let (session, new, before) = (self.session, &self.new, &self.before);
        let (context, store, checkout) = (session.context, session.store(), session.checkout());
        self.move_in(checkout, before.index)?;
        checkout.set_head(Some(&self.branch), self.commit)?;
        if let Some(origin) = origin.map(|origin| context.repo.checkout(origin)) {
            self.move_in(origin, origin.snapshot(context.scope(None), None)?.index)?;
        }

        for name in ["land", "rating"] {
            if let Some(value) = context.settings.values.text(&format!("{}.{name}", session.id())) {
                context.repo.set_config(&format!("speckit.{}.{name}", new.id), value)?;
            }
        }
        let (old, now) = (session.id(), checkout.snapshot(context.scope(Some(&new.path)), None)?);
        let (memo, terms) = (store.memo(old)?, store.terms(old)?);
        let imported = origin.and(memo.imported).map(|tree| self.moved(tree)).transpose()?;
        let kept = store.kept(&session.worktree, old)?.map(|Kept { head_tree, baseline, work }| {
            anyhow::Ok(Kept {
                head_tree: self.moved(head_tree)?,
                baseline: self.moved(baseline)?,
                work: self.moved(work)?,
            })
        });
        store.write(|transaction| {
            if let Some(own) = before.branch.as_ref().filter(|own| **own != self.branch) {
                transaction.set(&branch_ref(own), None)?;
            }
            transaction.set_shared_point(old, None)?;
            transaction.amend_memo(&new.id, |own| *own = Memo { imported, ..memo })?;
            terms.map(|terms| transaction.set_terms(&new.id, &terms)).transpose()?;
            transaction.set_kept(&session.worktree, &new.id, kept.transpose()?)?;
            // The last step's checkpoint would take the worktree back to an id that has ended.
            let (kind, label) = (SavedKind::Checkpoint, format!("renumbered from {old}"));
            let saved = transaction.save(kind, &label, &session.worktree, &now, Some(&new.id), &[])?;
            transaction.set_undo_point(&session.worktree, &saved)
        })
    }
}
