//! Waiting until the forge lets a pull request merge.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::squash::MAX_RACES;
use super::{Route, Stage};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::files::Files;
use crate::forge::{Checks, Mergeable, Pull, Review};
use crate::git::Oid;
use crate::process::interrupt;
use crate::runner::{Session, gates, interrupted};

const CI_FILES: [&str; 7] = [
    ".gitlab-ci.yml",
    ".circleci",
    ".buildkite",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    ".woodpecker.yml",
];

/// Asks again and again, less and less often.
pub(super) struct Poll {
    started: Instant,
    pause: Duration,
}

impl Poll {
    pub(super) fn new() -> Poll {
        Poll { started: Instant::now(), pause: Duration::from_millis(250) }
    }

    /// Waits for the next try. False once `limit` has passed.
    pub(super) fn again_within(&mut self, limit: Duration) -> Result<bool> {
        let left = limit.saturating_sub(self.started.elapsed());
        if !left.is_zero() && !interrupt::sleep(self.pause.min(left)) {
            return Err(interrupted());
        }
        self.pause = (self.pause * 2).min(Duration::from_secs(20));
        Ok(!left.is_zero())
    }
}

/// One wait for a pull request's checks: how long it may last, and what it has seen.
struct Vigil {
    poll: Poll,
    patience: Duration,
    grace: Duration,
    has_ci: bool,
    has_just_passed: bool,
}

impl Vigil {
    fn is_past_grace(&self) -> bool {
        self.poll.started.elapsed() >= self.grace
    }

    /// Takes in the latest checks, if the forge has the head yet, and tells whether they allow a merge.
    fn sees_green(&mut self, checks: Option<&Checks>) -> bool {
        let had_passed = std::mem::replace(&mut self.has_just_passed, checks == Some(&Checks::Passed));
        match checks {
            // Just after a push the list of checks can be partial, so a pass has to be seen twice.
            Some(Checks::Passed) => had_passed,
            Some(Checks::NoneReported) => !self.has_ci && self.is_past_grace(),
            _ => false,
        }
    }

    /// Waits for the next look. False once the time is up.
    fn again(&mut self, is_green: bool) -> Result<bool> {
        self.poll.again_within(if self.has_just_passed && !is_green {
            self.patience + self.grace
        } else if self.has_ci {
            self.patience
        } else {
            self.patience.max(self.grace)
        })
    }
}

/// A failure's code, and what it says of the pull request.
type Obstacle = (Code, String);

/// What no amount of waiting removes.
fn obstacle(pull: &Pull, checks: Option<&Checks>) -> Option<Obstacle> {
    Some(match (checks, pull.review) {
        (Some(Checks::Failed(names)), _) => (Code::ChecksFailed, format!("has failing checks: {}", names.join(", "))),
        (_, Review::ChangesRequested) => (Code::ChangesRequested, "has changes requested".into()),
        _ if pull.draft => (Code::PullDraft, "is a draft".into()),
        (_, Review::Awaited) => (Code::ReviewAwaited, "awaits review".into()),
        _ => return None,
    })
}

/// What was still missing when the time was up.
fn still_missing(checks: Option<&Checks>) -> Obstacle {
    match checks {
        Some(Checks::Pending(names)) => (Code::ChecksPending, format!("has pending checks: {}", names.join(", "))),
        Some(Checks::NoneReported) => (Code::ChecksPending, "has no checks reported yet".into()),
        Some(_) => (Code::MergeBlocked, "is not reported as mergeable yet".into()),
        None => (Code::HeadMoved, "is not at the commit that was pushed".into()),
    }
}

impl Session<'_> {
    /// Waits until the pull request may be merged at `tip`.
    pub(super) fn await_green(&self, route: &Route, loaded: &Loaded, number: u64, tip: Oid) -> Stage<Pull> {
        let (forge, mut vigil) = (&route.forge, self.vigil(tip)?);
        let mut proven_bases = Vec::new();
        self.began(format!("waiting for the checks of pull request #{number}"));
        loop {
            let pull = forge.view(number)?;
            if let Some(outcome) = self.ended_pull(route, &self.load()?, &pull)? {
                return Ok(Err(outcome));
            }
            self.require_our_base(&loaded.feature, &pull)?;
            let stop = |(code, why): Obstacle| Err(self.wait_on(&loaded.feature, &pull, code, why));
            let checks = if pull.head == tip { Some(forge.checks(&pull)?) } else { None };
            if let Some(obstacle) = obstacle(&pull, checks.as_ref()) {
                return stop(obstacle);
            }
            let is_green = vigil.sees_green(checks.as_ref());
            match pull.mergeable {
                Mergeable::Conflicting | Mergeable::Behind
                    if checks.is_some() && self.moved_base(route, tip)?.is_some() =>
                {
                    return self.land_by_pull_request(route, self.load()?, true).map(Err);
                }
                _ if !is_green => {}
                _ if pull.queued => return Ok(Ok(pull)),
                // GitLab may not even work out the merge status for someone who cannot merge.
                _ if !forge.may_merge(&pull)? => {
                    return Err(self.wait_for_merge(&loaded.feature, &pull, "waits for a maintainer to merge it"));
                }
                Mergeable::Yes => {
                    let Some(base) = self.moved_base(route, tip)?.filter(|base| !proven_bases.contains(base)) else {
                        return Ok(Ok(pull));
                    };
                    if proven_bases.len() == MAX_RACES {
                        return stop((Code::BaseMoving, "has a base that moves on whenever the gates run".into()));
                    } else if !self.merge_would_pass(tip, base)? {
                        return self.land_by_pull_request(route, self.load()?, true).map(Err);
                    }
                    // The pull request and its base may both have changed meanwhile.
                    proven_bases.push(base);
                    continue;
                }
                Mergeable::Blocked if vigil.is_past_grace() => {
                    return stop((Code::MergeBlocked, "is blocked by the repository's rules".into()));
                }
                _ => {}
            }
            if !vigil.again(is_green)? {
                return stop(still_missing(checks.as_ref()));
            }
        }
    }

    fn vigil(&self, tip: Oid) -> Result<Vigil> {
        let mut patience =
            self.context.settings.values.duration("checkTimeout")?.unwrap_or(Duration::from_secs(30 * 60));
        if let Some(deadline) = self.runner.options.deadline {
            patience = patience.min(deadline.saturating_duration_since(Instant::now()));
        }
        Ok(Vigil {
            poll: Poll::new(),
            patience,
            grace: self.grace()?,
            has_ci: self.has_ci(tip)?,
            has_just_passed: false,
        })
    }

    pub(super) fn grace(&self) -> Result<Duration> {
        Ok(self.context.settings.values.duration("checkGrace")?.unwrap_or(Duration::from_secs(20)))
    }

    /// The base's tip, if it has commits that `tip` lacks.
    fn moved_base(&self, route: &Route, tip: Oid) -> Result<Option<Oid>> {
        let Some((base, _)) = route.fetch_base()? else { return Ok(None) };
        Ok((!self.context.repo.is_ancestor(base, tip)?).then_some(base))
    }

    /// Runs the gates on what the forge would make of the two. A commit of that would restart checks and reviews.
    fn merge_would_pass(&self, tip: Oid, base: Oid) -> Result<bool> {
        let (repo, loaded) = (&self.context.repo, self.load()?);
        let (merged, progress) = (repo.merge_commits(tip, base)?, &loaded.feature.state.progress);
        if !merged.conflicts.is_empty() || self.context.catalog()?.moved_by(&loaded, tip, base, "")?.is_some() {
            return Ok(false);
        }
        let files = repo.files(merged.tree);
        let all = gates::resolve_with_base(self.context, Some((self.id(), progress)), &files, base, base)?;
        let checked = self.check(merged.tree, &self.snapshot(None)?, &all, progress, false)?;
        self.write(|transaction| transaction.note_gates(merged.tree, &checked.results))?;
        Ok(checked.failures.is_empty())
    }

    /// Whether the project has CI that would report on a pull request.
    fn has_ci(&self, tip: Oid) -> Result<bool> {
        let files = self.context.repo.files(self.context.repo.tree_of(tip)?);
        for workflow in files.list(".github/workflows")? {
            let text = files.read(&format!(".github/workflows/{}", workflow.name))?.unwrap_or_default();
            if ["pull_request", "push"].iter().any(|trigger| bstr::ByteSlice::contains_str(&text[..], trigger)) {
                return Ok(true);
            }
        }
        Ok(files.list("")?.iter().any(|entry| CI_FILES.contains(&entry.name.as_str())))
    }
}
