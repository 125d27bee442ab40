//! Waiting until the forge lets a pull request merge.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Route, Stage};
use crate::catalog::Loaded;
use crate::files::Files;
use crate::forge::{Checks, Mergeable, Pull, Review};
use crate::git::Oid;
use crate::process::interrupt;
use crate::runner::{Session, interrupted};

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

impl Session<'_> {
    /// Waits until the pull request may be merged at `tip`.
    pub(super) fn await_green(&self, route: &Route, loaded: &Loaded, number: u64, tip: Oid) -> Stage<Pull> {
        let (forge, feature, values) = (&route.forge, &loaded.feature, &self.context.settings.values);
        let mut patience = values.duration("checkTimeout")?.unwrap_or(Duration::from_secs(30 * 60));
        if let Some(deadline) = self.runner.options.deadline {
            patience = patience.min(deadline.saturating_duration_since(Instant::now()));
        }
        let (mut poll, has_ci, grace) = (Poll::new(), self.has_ci(tip)?, self.grace()?);
        // Just after a push the list of checks can be partial, so green has to be seen twice.
        let mut was_green = false;
        self.began(format!("waiting for the checks of pull request #{number}"));
        loop {
            let pull = forge.view(number)?;
            if let Some(outcome) = self.ended_pull(route, &self.load()?, &pull)? {
                return Ok(Err(outcome));
            }
            let stop = |code, why: &str| Err(self.wait_on(feature, &pull, code, why.to_owned()));
            let checks = if pull.head == tip { Some(forge.checks(&pull)?) } else { None };
            let is_green = match &checks {
                Some(Checks::Failed(names)) => {
                    return stop("checks_failed", &format!("has failing checks: {}", names.join(", ")));
                }
                Some(Checks::Passed) => std::mem::replace(&mut was_green, true),
                Some(Checks::NoneReported) => !has_ci && poll.started.elapsed() >= grace,
                _ => {
                    was_green = false;
                    false
                }
            };
            match (pull.review, pull.mergeable) {
                (Review::ChangesRequested, _) => return stop("changes_requested", "has changes requested"),
                _ if pull.draft => return stop("pull_draft", "is a draft"),
                (Review::Awaited, _) => return stop("review_awaited", "awaits review"),
                (_, Mergeable::Conflicting | Mergeable::Behind)
                    if checks.is_some() && self.base_has_moved(route, tip)? =>
                {
                    return self.land_by_pull_request(route, self.load()?, true).map(Err);
                }
                // GitLab does not even work out the merge status for someone who cannot merge.
                _ if is_green && !pull.queued && !forge.may_merge(&pull)? => {
                    return stop("merge_pending", "waits for a maintainer to merge it");
                }
                (_, Mergeable::Yes) if is_green => return Ok(Ok(pull)),
                _ if is_green && pull.queued => return Ok(Ok(pull)),
                (_, Mergeable::Blocked) if is_green && poll.started.elapsed() >= grace => {
                    return stop("merge_blocked", "is blocked by the repository's rules");
                }
                _ => {}
            }
            let is_nearly_through = matches!(checks, Some(Checks::Passed)) && !is_green;
            let limit = if is_nearly_through {
                patience + grace
            } else if has_ci {
                patience
            } else {
                patience.max(grace)
            };
            if !poll.again_within(limit)? {
                return match checks {
                    Some(Checks::Pending(names)) => {
                        stop("checks_pending", &format!("has pending checks: {}", names.join(", ")))
                    }
                    Some(Checks::NoneReported) => stop("checks_pending", "has no checks reported yet"),
                    Some(_) => stop("merge_blocked", "is not reported as mergeable yet"),
                    None => stop("head_moved", "is not at the commit that was pushed"),
                };
            }
        }
    }

    pub(super) fn grace(&self) -> Result<Duration> {
        Ok(self.context.settings.values.duration("checkGrace")?.unwrap_or(Duration::from_secs(20)))
    }

    fn base_has_moved(&self, route: &Route, tip: Oid) -> Result<bool> {
        route.fetch_base()?.map_or(Ok(false), |(base, _)| Ok(!self.context.repo.is_ancestor(base, tip)?))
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
