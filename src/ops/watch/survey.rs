//! Gathering the facts about every worktree. Nothing here writes or takes a lock.
//!
//! Refs and records come first, because they are cheap. A worktree's files can only make it more
//! recently active, so they are looked at only where that could change the verdict or is shown.

use std::path::Path;

use anyhow::Result;

use super::look::Look;
use super::merged::{BaseLine, Standing};
use super::pulls::Pulls;
use super::subject::{Subject, Subjects};
use crate::catalog::Context;
use crate::forge::{Pull, PullState, Review};
use crate::git::{Oid, Scan, Worktree};
use crate::ops::worktree::{self, Inventory};
use crate::parallel;
use crate::runner::transaction::Open;
use crate::runner::workspace::SCRATCH_PREFIX;
use crate::store::{Awaited, Claim, Fix, Timestamp};
use crate::workflow::Decision;
use crate::workflow::board::{Place, PullFact, Stage, Thresholds, Verdict, verdict};

/// Which rows have to be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Those for which there is something to do.
    Due,
    /// Those that are not `ok`.
    Notable,
    /// Those, and the ones that somebody is working on.
    Active,
    All,
}

pub struct Survey<'a> {
    pub context: &'a Context,
    pub thresholds: Thresholds,
    pub subjects: Subjects<'a>,
    /// Every claim, live or dead, with its feature.
    pub claims: Vec<(String, Claim)>,
    pub pulls: Pulls,
    pub looks: Vec<Look>,
    detail: Detail,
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

impl<'a> Survey<'a> {
    /// `pulls` is the forge's earlier answer, where that will do.
    pub fn take(
        context: &'a Context,
        thresholds: &Thresholds,
        detail: Detail,
        pulls: Option<Pulls>,
    ) -> Result<Survey<'a>> {
        Survey::of(context, thresholds, detail, pulls, |_| true)
    }

    /// Looks at one worktree alone, as if it had been quiet for long enough.
    pub fn of_one(context: &'a Context, worktree: &Worktree) -> Result<Survey<'a>> {
        Survey::of(context, &Thresholds::none(), Detail::All, None, |other| other.git_dir == worktree.git_dir)
    }

    fn of(
        context: &'a Context,
        thresholds: &Thresholds,
        detail: Detail,
        pulls: Option<Pulls>,
        is_wanted: impl Fn(&Worktree) -> bool,
    ) -> Result<Survey<'a>> {
        let subjects = Subjects::new(context)?;
        let is_scratch = |worktree: &Worktree| {
            worktree.branch.is_none()
                && worktree
                    .path
                    .file_name()
                    .is_some_and(|it| it.as_encoded_bytes().starts_with(SCRATCH_PREFIX.as_bytes()))
        };
        let worktrees: Vec<Worktree> =
            subjects.catalog.worktrees.iter().filter(|it| is_wanted(it) && !is_scratch(it)).cloned().collect();
        let linked = || worktrees.iter().filter(|worktree| !worktree.is_main);
        let ask = || {
            let branches: Vec<String> =
                linked().filter_map(|it| it.branch.clone()).filter(|it| *it != context.base).collect();
            let runs: Vec<u64> =
                linked().filter_map(|it| subjects.state_on(it)?.watched.handoff.as_ref()?.run).collect();
            Pulls::ask(context, &branches, &runs)
        };
        let pulls = pulls.map_or_else(ask, Ok)?;
        let claims = crate::ops::every_claim(context)?;
        let base = BaseLine::new(&context.repo, subjects.catalog.base);
        let mut survey =
            Survey { context, thresholds: thresholds.clone(), subjects, claims, pulls, looks: Vec::new(), detail };
        let has_forge = crate::runner::forge(context)?.is_some();
        let mut looks: Vec<Look> = worktrees.iter().map(Look::new).collect();
        for look in &mut looks {
            if let Err(error) = survey.read(look, &base, has_forge) {
                look.facts.place = Place::Unreadable(format!("{error:#}"));
            }
            look.ruling = verdict(&look.facts, thresholds);
        }
        survey.scan(&mut looks);
        for look in &mut looks {
            look.ruling = verdict(&look.facts, thresholds);
            look.withheld = survey.obstacle(look).unwrap_or_else(|error| Some(format!("{error:#}")));
        }
        survey.looks = looks;
        Ok(survey)
    }

    pub fn shows(&self, look: &Look) -> bool {
        match self.detail {
            Detail::Due => look.ruling.fix.is_some(),
            Detail::Notable => look.ruling.verdict != Verdict::Ok,
            Detail::Active => look.ruling.verdict != Verdict::Ok || look.holder.is_some(),
            Detail::All => true,
        }
    }

    /// Everything but the files.
    fn read(&self, look: &mut Look, base: &BaseLine, has_forge: bool) -> Result<()> {
        let (context, worktree) = (self.context, look.worktree.clone());
        let checkout = context.repo.checkout(&worktree);
        if !worktree.is_valid() {
            look.head = checkout.head()?.1;
            look.facts.place = self.absence(&worktree)?;
            return self.read_holder(look);
        }
        let head = *look.head.insert(checkout.head_commit()?);
        look.was_active(Some(Timestamp::from_unix(context.repo.commit(head)?.time)));
        look.was_active(self.subjects.state_on(&worktree).map(|state| state.last_event));
        if worktree.is_main || worktree.branch.as_ref() == Some(&context.base) {
            let is_on_base = worktree.branch.as_ref() == Some(&context.base);
            look.facts.place = Place::Main { is_behind: is_on_base && head != self.subjects.catalog.base };
            return self.read_holder(look);
        }
        let branch = worktree.branch.as_deref().unwrap_or_default();
        let tears_down = context.settings.values.text("worktreeTeardown").is_some();
        if self.detail == Detail::Due
            && look.facts.quiet < self.thresholds.shortest()
            && self.pulls.of(branch).is_none()
            && !tears_down
        {
            return Ok(());
        }
        look.team = self.subjects.team_of(&worktree).map(str::to_owned);
        look.subject = if look.team.is_none() { self.subjects.of(&worktree)? } else { None };
        self.read_holder(look)?;
        self.read_history(look, head, base)?;

        let state = look.subject.as_ref().map(Subject::state);
        let handoff = state.and_then(|state| state.watched.handoff.as_ref());
        look.facts.qa = self.pulls.qa(branch, handoff);
        look.facts.is_handed_off = handoff.is_some();
        look.facts.laps = state.map_or(0, |state| state.watched.laps);
        look.facts.is_merge_asked =
            state.and_then(|state| state.progress.waiting.as_ref()).is_some_and(|waiting| waiting.on == Awaited::Merge);
        look.was_active(state.filter(|state| state.clock > 0).map(|state| state.last_event));
        if let Some(subject) = &look.subject {
            look.facts.stage = subject.stage(context, head, look.pull(), has_forge, look.facts.is_held)?;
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
        let home = crate::runner::workspace::home(self.context)?;
        Ok(Place::Gone(match worktree.is_locked() {
            true => Some("it is locked".to_owned()),
            false => may_be_unmounted(&worktree.path, &home).then(|| "its disk may not be mounted".to_owned()),
        }))
    }

    fn read_holder(&self, look: &mut Look) -> Result<()> {
        let (store, worktree) = (self.context.store(), &look.worktree);
        look.step = Open::find(self.context, worktree)?.map(|open| (open.attempt, open.checkpoint.about.timestamp));
        let feature = look.subject.as_ref().map(|subject| subject.loaded.feature.id());
        let feature = feature.or(self.subjects.state_on(worktree).map(|state| state.feature.as_str()));
        let is_its = |(held, claim): &&(String, Claim)| {
            Some(held.as_str()) == feature
                || (Some(held) == look.team.as_ref() && claim.holder.worktree.is_none())
                || look.step.as_ref().is_some_and(|(attempt, _)| attempt.claim == claim.id)
                || (claim.holder.worktree == Some(worktree.id()) && claim.holder.clone == store.clone_id())
        };
        let claims =
            self.claims.iter().filter(is_its).map(|(_, claim)| (claim.holder.name.clone(), store.is_live(claim)));
        let lock = self.context.repo.checkout(worktree).lock_reason();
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
    fn read_history(&self, look: &mut Look, head: Oid, base: &BaseLine) -> Result<()> {
        let (context, repo) = (self.context, &self.context.repo);
        let (standing, checkout) = (base.standing(head)?, repo.checkout(&look.worktree));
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
        let found = branch.and_then(|branch| self.pulls.of(branch)).filter(|(pull, _)| is_about_it(pull));
        let has_landed = look.subject.as_ref().is_some_and(|subject| matches!(subject.decision, Decision::Done));
        let is_own = standing != Standing::OnBase || checkout.has_made_commits();
        let added = checkout.added_at().filter(|_| !is_own);
        // A feature with open tasks goes on, although its first commits are merged.
        let has_more = look.subject.as_ref().is_some_and(|it| !it.loaded.feature.workable_tasks(false).is_empty());
        look.facts.is_merged = has_landed || (is_own && standing != Standing::Unmerged && !has_more);
        look.facts.is_at_pull_head = found.is_some_and(|(pull, _)| pull.head == head);
        look.is_safe_elsewhere = standing != Standing::Unmerged
            || pushed.is_some_and(holds_head)
            || found.is_some_and(|(pull, _)| pull.state != PullState::Open);
        look.facts.pull = match found {
            Some((pull, checks)) => PullFact::Known(Box::new(pull.clone()), checks.clone()),
            None if self.pulls.error.is_some() && branch.is_some() => {
                PullFact::Unknown { is_pushed: pushed.is_some() || recorded.is_some() }
            }
            None => PullFact::None,
        };
        // The age of a commit that it merely started from is not its own.
        look.was_active(added);
        Ok(())
    }

    /// Looks at the files of the worktrees that need it, on all processors.
    fn scan(&self, looks: &mut [Look]) {
        let is_needed = |look: &Look| match look.facts.place {
            Place::Unreadable(_) | Place::Gone(_) => false,
            Place::Main { is_behind } => is_behind || self.detail != Detail::Due,
            Place::Linked => self.shows(look),
        };
        let needed: Vec<&mut Look> = looks.iter_mut().filter(|look| is_needed(look)).collect();
        // `--gate` changes nothing at all.
        let cache = |worktree: &Worktree| {
            (self.detail != Detail::Due).then(|| self.context.store().local_path("scans", &worktree.id()))
        };
        let jobs: Vec<_> = needed.iter().map(|look| (look.worktree.clone(), cache(&look.worktree))).collect();
        // More threads than processors, since they also wait for the disk and for git.
        let repos = std::iter::repeat_n(self.context.repo.clone(), (2 * parallel::processors()).min(12));
        let scans = parallel::map(&jobs, repos, |repo, share| {
            share.each(|(it, cache)| repo.checkout(it).scan(cache.as_deref()))
        });
        for (look, result) in needed.into_iter().zip(scans) {
            match result {
                Ok(scan) => self.note_scan(look, scan),
                Err(error) => look.facts.place = Place::Unreadable(format!("{error:#}")),
            }
        }
    }

    fn note_scan(&self, look: &mut Look, scan: Scan) {
        let checkout = self.context.repo.checkout(&look.worktree);
        let carried = if scan.changed.is_empty() {
            Default::default()
        } else {
            crate::runner::workspace::carried(&look.worktree)
        };
        let is_worktree = |path: &bstr::BString| {
            path.ends_with(b"/")
                && self.subjects.catalog.worktrees.iter().any(|it| it.path == checkout.path_of(path.as_ref()))
        };
        let is_work = |path: &&bstr::BString| {
            !carried.contains(*path) && !is_worktree(path) && !crate::project::is_leftover(&path.to_string())
        };
        let work: Vec<_> = scan.changed.iter().filter(is_work).cloned().collect();
        look.facts.is_clean = work.is_empty() && checkout.operation().is_none();
        look.was_active(checkout.last_written(&work));
        look.scan = Some(scan);
    }

    fn obstacle(&self, look: &Look) -> Result<Option<String>> {
        let checkout = self.context.repo.checkout(&look.worktree);
        match look.ruling.fix {
            Some(Fix::Prune) if look.facts.is_held => Ok(Some("its holder is alive".to_owned())),
            Some(Fix::Prune) => checkout.submodule_at_risk(),
            Some(Fix::Remove) if !look.facts.is_clean => Ok(Some("it has uncommitted changes".to_owned())),
            Some(Fix::Remove) => match worktree::refusal(self, look) {
                Some(refusal) => Ok(Some(refusal.message)),
                None => Ok(Inventory::take(self.context, &look.worktree, look.scan.as_ref())?.at_risk()),
            },
            Some(fix) if fix.needs_worker() && !look.subject.as_ref().is_some_and(Subject::is_adopted) => {
                let path = shell_words::quote(&look.worktree.path.to_string_lossy()).into_owned();
                Ok(Some(format!("it is left alone until `git speckit watch adopt {path}`")))
            }
            _ => Ok(None),
        }
    }
}
