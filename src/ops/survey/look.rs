//! All that was seen of one worktree.

use anyhow::Result;

use super::{Subject, Upstream};
use crate::catalog::Catalog;
use crate::forge::{Pull, PullState};
use crate::git::{Oid, Scan, Worktree};
use crate::runner::transaction::Attempt;
use crate::store::{Fix, Timestamp};
use crate::workflow::board::{Facts, Phase, PullFact, Qa, Ruling, Verdict};
use crate::workflow::{Decision, Wait};

pub struct Look {
    pub worktree: Worktree,
    pub head: Option<Oid>,
    pub subject: Option<Subject>,
    /// The feature whose tasks are done in it, each on a branch of its own.
    pub team: Option<String>,
    /// The step that is open in it, and when that began.
    pub step: Option<(Attempt, Timestamp)>,
    /// Who holds or held it, and whether they are alive.
    pub holder: Option<(String, bool)>,
    /// It has a lock in the name of a process that has ended.
    pub has_dead_lock: bool,
    pub last_activity: Option<Timestamp>,
    /// None of its commits would be lost with its branch.
    pub is_safe_elsewhere: bool,
    pub scan: Option<Scan>,
    pub facts: Facts,
    pub ruling: Ruling,
    /// Why its fix is not carried out. `watch` decides that.
    pub withheld: Option<String>,
}

impl Look {
    pub(super) fn new(worktree: &Worktree) -> Look {
        Look {
            worktree: worktree.clone(),
            head: None,
            subject: None,
            team: None,
            step: None,
            holder: None,
            has_dead_lock: false,
            last_activity: None,
            is_safe_elsewhere: false,
            scan: None,
            facts: Facts { is_clean: true, ..Facts::default() },
            ruling: Ruling { verdict: Verdict::Ok, fix: None, reason: String::new() },
            withheld: None,
        }
    }

    pub(super) fn was_active(&mut self, time: Option<impl Into<Timestamp>>) {
        self.last_activity = self.last_activity.max(time.map(Into::into));
        self.facts.quiet = Timestamp::now().since(self.last_activity.unwrap_or_default());
    }

    pub fn pull(&self) -> Option<&Pull> {
        if let PullFact::Known(pull, _) = &self.facts.pull { Some(pull) } else { None }
    }

    /// The branch that it tracks and why that matters, if it does. A pull request or a step of its own says where it goes.
    pub(super) fn foreign_upstream(&self, catalog: &Catalog) -> Result<Option<(Upstream, String)>> {
        let feature = self.subject.as_ref().filter(|it| !it.loaded.feature.folder.is_bare_branch());
        let was_run = feature.is_some_and(|it| it.state().progress.last_commit.is_some() || self.step.is_some());
        let is_settled = self.pull().map_or(was_run, |pull| Some(&pull.branch) == self.worktree.branch.as_ref());
        let upstream = Upstream::of(catalog.context, &self.worktree).filter(|_| !is_settled);
        let Some((upstream, head)) = upstream.zip(self.head) else { return Ok(None) };
        Ok(upstream.doubt(catalog.context, head, catalog.base)?.map(|doubt| (upstream, doubt)))
    }

    /// The fix, unless something stands in its way.
    pub fn due_fix(&self) -> Option<Fix> {
        self.ruling.fix.filter(|_| self.withheld.is_none())
    }

    pub fn feature_id(&self) -> Option<&str> {
        self.subject.as_ref().map(|subject| subject.loaded.feature.id())
    }

    pub(super) fn phase(&self) -> Phase {
        let feature = self.subject.as_ref().map(|subject| &subject.loaded.feature);
        match (&self.step, self.subject.as_ref().map(|subject| &subject.decision), self.pull()) {
            _ if self.facts.is_merged => Phase::Done,
            (_, _, Some(pull)) if pull.state == PullState::Merged && self.facts.has_other_base => Phase::Merging,
            (_, _, Some(pull)) if pull.state != PullState::Open => Phase::Done,
            (Some((attempt, _)), ..) => Phase::of(&attempt.work),
            _ if self.facts.is_handed_off || self.facts.qa == Qa::Running => Phase::Qa,
            (_, Some(Decision::Do(next)), _) => Phase::of(&next.work),
            (_, Some(Decision::Wait(wait, _)), _)
                if feature.is_some_and(|it| crate::workflow::intake::Ask::of(it, *wait).is_some()) =>
            {
                Phase::Planning
            }
            (_, Some(Decision::Wait(Wait::Landing | Wait::Approval, _)), _) => Phase::Merging,
            (_, None, Some(pull)) if !pull.draft => Phase::Review,
            _ if feature.is_some_and(|it| it.tasks().is_empty() && !it.folder.is_bare_branch()) => Phase::Planning,
            _ => Phase::Development,
        }
    }
}
