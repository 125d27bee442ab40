//! What refs, records and the forge say about one worktree: everything but its files.

use std::path::Path;

use anyhow::Result;

use super::merged::{BaseLine, Standing};
use super::{Detail, Look, Pulls, Subject, Subjects, Upstream};
use crate::catalog::{Catalog, is_removed_in};
use crate::forge::{Pull, PullState, Review};
use crate::git::{Oid, Worktree};
use crate::runner::transaction::Open;
use crate::store::{Awaited, Claim, Timestamp};
use crate::workflow::Decision;
use crate::workflow::board::{Place, PullFact, Stage, Thresholds, verdict};

/// What was read once for all worktrees, and is shared by the threads that look at them.
pub(super) struct Known<'a> {
    pub subjects: &'a Subjects,
    pub claims: &'a [(String, Claim)],
    pub pulls: &'a Pulls,
    pub thresholds: &'a Thresholds,
    pub detail: Detail,
    pub base: BaseLine,
    pub has_forge: bool,
}

struct Reader<'a> {
    known: &'a Known<'a>,
    catalog: &'a Catalog<'a>,
}

/// The process that a lock's reason names, as in `agent a1 (pid 4711)`.
fn locking_process(reason: &str) -> Option<u32> {
    let words: Vec<&str> = reason.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.windows(2).find_map(|pair| pair[1].parse().ok().filter(|_| pair[0].eq_ignore_ascii_case("pid")))
}

/// Whether `path` may be missing only because its disk is not mounted. Deleting a worktree leaves its
/// parent, unless that was `home`, the tool's own folder. Unmounting takes more, or leaves a mount point.
fn may_be_unmounted(path: &Path, home: &Path) -> bool {
    const MOUNT_FOLDERS: [&str; 4] = ["/Volumes", "/media", "/mnt", "/run/media"];
    let kept = if path.parent() == Some(home) && !home.exists() { home.parent() } else { path.parent() };
    let Some((folder, Ok(mut entries))) = kept.map(|folder| (folder, std::fs::read_dir(folder))) else { return true };
    let holds_mounts = |folder: &Path| MOUNT_FOLDERS.iter().any(|known| folder == Path::new(known));
    holds_mounts(folder) || (folder.parent().is_some_and(holds_mounts) && entries.next().is_none())
}

impl Known<'_> {
    pub fn look_at(&self, catalog: &Catalog, worktree: &Worktree) -> Look {
        let mut look = Look::new(worktree);
        if let Err(error) = (Reader { known: self, catalog }).read(&mut look) {
            look.facts.place = Place::Unreadable(format!("{error:#}"));
        }
        look.ruling = verdict(&look.facts, self.thresholds);
        look
    }
}

impl Reader<'_> {
    fn read(&self, look: &mut Look) -> Result<()> {
        let (context, worktree) = (self.catalog.context, look.worktree.clone());
        let checkout = context.repo.checkout(&worktree);
        if !worktree.is_valid() {
            look.head = checkout.head()?.1;
            look.facts.place = self.absence(&worktree)?;
            return self.read_holder(look);
        }
        let head = *look.head.insert(checkout.head_commit()?);
        look.was_active(Some(Timestamp::from_unix(context.repo.commit(head)?.time)));
        look.was_active(self.known.subjects.state_on(&worktree).map(|state| state.last_event));
        if worktree.is_main || worktree.branch.as_ref() == Some(&context.base) {
            let is_on_base = worktree.branch.as_ref() == Some(&context.base);
            look.facts.place = Place::Main { is_behind: is_on_base && head != self.catalog.base };
            return self.read_holder(look);
        }
        let branch = worktree.branch.as_deref().unwrap_or_default();
        let tears_down = context.settings.values.text("worktreeTeardown").is_some();
        if self.known.detail == Detail::Due
            && look.facts.quiet < self.known.thresholds.shortest()
            && self.known.pulls.of(branch).is_none()
            && !tears_down
        {
            return Ok(());
        }
        look.team = self.known.subjects.team_of(&worktree).map(str::to_owned);
        look.subject = if look.team.is_none() { self.known.subjects.of(self.catalog, &worktree)? } else { None };
        self.read_holder(look)?;
        self.read_history(look, head)?;
        self.read_stage(look, head)?;
        // Only a row with something to do pays for this.
        if look.facts.ending().is_none() && verdict(&look.facts, self.known.thresholds).fix.is_some() {
            look.facts.doubt = self.doubt(look, head)?;
        }
        Ok(())
    }

    fn doubt(&self, look: &Look, head: Oid) -> Result<Option<String>> {
        let context = self.catalog.context;
        if let Some(subject) = &look.subject
            && is_removed_in(&context.repo, &subject.loaded.feature.folder, head, self.catalog.base)?
        {
            return Ok(Some(format!("its folder was removed from {}", context.base)));
        }
        Ok(look.foreign_upstream(self.catalog)?.map(|(_, doubt)| doubt))
    }

    /// How far the tool's own workflow has come.
    fn read_stage(&self, look: &mut Look, head: Oid) -> Result<()> {
        let (context, branch) = (self.catalog.context, look.worktree.branch.as_deref().unwrap_or_default());
        let state = look.subject.as_ref().map(Subject::state);
        let handoff = state.and_then(|state| state.watched.handoff.as_ref());
        look.facts.qa = self.known.pulls.qa(branch, handoff);
        look.facts.is_handed_off = handoff.is_some();
        look.facts.laps = state.map_or(0, |state| state.watched.laps);
        look.facts.is_merge_asked =
            state.and_then(|state| state.progress.waiting.as_ref()).is_some_and(|waiting| waiting.on == Awaited::Merge);
        look.was_active(state.filter(|state| state.clock > 0).map(|state| state.last_event));
        if let Some(subject) = &look.subject {
            look.facts.stage = subject.stage(context, head, look.pull(), self.known.has_forge, look.facts.is_held)?;
        } else if let Some(feature) = look.team.as_ref().filter(|_| !look.facts.is_held) {
            look.facts.stage = Stage::Waiting(format!("it is a worker's, and the next run of {feature} takes it up"));
        } else if look.pull().is_some_and(|pull| pull.review == Review::Approved) {
            look.facts.stage = Stage::Ready { is_reviewed: true };
        }
        look.facts.phase = look.phase();
        Ok(())
    }

    fn absence(&self, worktree: &Worktree) -> Result<Place> {
        if worktree.path.symlink_metadata().is_ok() {
            return Ok(Place::Unreadable("it is not a valid worktree: its .git file is missing".to_owned()));
        }
        if let Some(folder) = worktree.moved_to() {
            let repair = format!("git worktree repair {}", shell_words::quote(&folder.to_string_lossy()));
            return Ok(Place::Gone(Some(format!("it was only moved, and `{repair}` follows it"))));
        }
        let home = crate::runner::workspace::home(self.catalog.context)?;
        Ok(Place::Gone(match worktree.is_locked() {
            true => Some("it is locked".to_owned()),
            false => may_be_unmounted(&worktree.path, &home).then(|| "its disk may not be mounted".to_owned()),
        }))
    }

    fn read_holder(&self, look: &mut Look) -> Result<()> {
        let (store, worktree) = (self.catalog.context.store(), &look.worktree);
        look.step =
            Open::find(self.catalog.context, worktree)?.map(|open| (open.attempt, open.checkpoint.about.timestamp));
        let feature = look.subject.as_ref().map(|subject| subject.loaded.feature.id());
        let feature = feature.or(self.known.subjects.state_on(worktree).map(|state| state.feature.as_str()));
        let is_its = |(held, claim): &&(String, Claim)| {
            Some(held.as_str()) == feature
                || (Some(held) == look.team.as_ref() && claim.holder.worktree.is_none())
                || look.step.as_ref().is_some_and(|(attempt, _)| attempt.claim == claim.id)
                || (claim.holder.worktree == Some(worktree.id()) && claim.holder.clone == store.clone_id())
        };
        let claims =
            self.known.claims.iter().filter(is_its).map(|(_, claim)| (claim.holder.name.clone(), store.is_live(claim)));
        let lock = self.catalog.context.repo.checkout(worktree).lock_reason();
        let lock =
            lock.and_then(|reason| Some((reason.clone(), crate::process::may_be_alive(locking_process(&reason)?))));
        look.has_dead_lock = matches!(lock, Some((_, false)));
        look.holder = claims.chain(lock).max_by_key(|(_, is_live)| *is_live);
        look.facts.is_held = matches!(look.holder, Some((_, true)));
        let transcript = look.step.as_ref().map(|(attempt, _)| store.transcript_path(&attempt.feature, attempt.clock));
        look.was_active(transcript.and_then(|path| path.metadata().ok()?.modified().ok()));
        Ok(())
    }

    /// Where its commits are: merged, pushed, in a pull request, or only here.
    fn read_history(&self, look: &mut Look, head: Oid) -> Result<()> {
        let (context, repo) = (self.catalog.context, &self.catalog.context.repo);
        let (standing, checkout) = (self.known.base.standing(repo, head)?, repo.checkout(&look.worktree));
        let branch = look.worktree.branch.as_deref();
        let pushed = branch.map(|branch| context.remote_branch(branch)).transpose()?.flatten();
        let recorded = look.subject.as_ref().and_then(|subject| subject.state().progress.pull.as_ref());
        let holds_head = |tip: Oid| repo.has_object(tip) && repo.is_ancestor(head, tip).unwrap_or(false);
        // A pull request that has ended says nothing about commits made since, or a new branch of the same name.
        let is_about_it = |pull: &Pull| {
            let is_ours = recorded.is_some_and(|known| known.number == pull.number && known.head.0 == head);
            let holds_it =
                pull.head == head || (standing != Standing::OnBase && pull.head.parse().is_ok_and(holds_head));
            pull.state == PullState::Open || is_ours || holds_it
        };
        // Its commits may be published under another name. With more of them, it is built on that branch.
        let upstream = Upstream::of(context, &look.worktree).filter(Upstream::is_remote);
        let tracked = upstream.as_ref().map_or(Ok(None), |upstream| upstream.tip(context))?;
        let published = upstream.filter(|_| standing != Standing::OnBase && tracked.is_some_and(holds_head));
        let names = branch.into_iter().chain(published.as_ref().map(|upstream| upstream.branch.as_str()));
        let found = names.filter_map(|name| self.known.pulls.of(name)).find(|(pull, _)| is_about_it(pull));
        let has_landed = look.subject.as_ref().is_some_and(|subject| matches!(subject.decision, Decision::Done));
        let is_own = standing != Standing::OnBase || checkout.has_made_commits();
        let added = checkout.added_at().filter(|_| !is_own);
        // A feature with open tasks goes on, although its first commits are merged.
        let has_more = look.subject.as_ref().is_some_and(|it| !it.loaded.feature.workable_tasks(false).is_empty());
        look.facts.is_merged = has_landed || (is_own && standing != Standing::Unmerged && !has_more);
        look.facts.is_at_pull_head = found.is_some_and(|(pull, _)| pull.head == head);
        look.facts.has_other_base = found.is_some_and(|(pull, _)| pull.base != context.base);
        look.is_safe_elsewhere = standing != Standing::Unmerged
            || pushed.is_some_and(holds_head)
            || published.is_some()
            || found.is_some_and(|(pull, _)| pull.state != PullState::Open);
        look.facts.pull = match found {
            Some((pull, checks)) => PullFact::Known(Box::new(pull.clone()), checks.clone()),
            None if self.known.pulls.error.is_some() && branch.is_some() => {
                PullFact::Unknown { is_pushed: pushed.is_some() || published.is_some() || recorded.is_some() }
            }
            None => PullFact::None,
        };
        // The age of a commit that it merely started from is not its own.
        look.was_active(added);
        Ok(())
    }
}
