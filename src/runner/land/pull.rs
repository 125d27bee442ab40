//! Landing through a pull request. The forge's CLI is no gate: we read the checks of the very commit
//! that we proved, merge only that commit, and believe in the merge only when the forge reports it.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Proven, Route, Stage, proceed, remarks};
use crate::catalog::Loaded;
use crate::files::Files;
use crate::forge::{Checks, Mergeable, Pull, PullState, Review};
use crate::git::Oid;
use crate::process::interrupt;
use crate::runner::transaction::subject;
use crate::runner::{Outcome, Session, command_for, interrupted, sharing};
use crate::store::{GateResult, Happened, Id, PullRef};
use crate::workflow::Feature;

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
struct Poll {
    started: Instant,
    pause: Duration,
}

impl Poll {
    fn new() -> Poll {
        Poll { started: Instant::now(), pause: Duration::from_millis(250) }
    }

    /// Waits for the next try. False once `limit` has passed.
    fn again_within(&mut self, limit: Duration) -> Result<bool> {
        let left = limit.saturating_sub(self.started.elapsed());
        if !left.is_zero() && !interrupt::sleep(self.pause.min(left)) {
            return Err(interrupted());
        }
        self.pause = (self.pause * 2).min(Duration::from_secs(20));
        Ok(!left.is_zero())
    }
}

impl Session<'_> {
    /// `is_outdated` says that the forge wants the base brought in.
    pub(super) fn land_by_pull_request(&self, route: &Route, mut loaded: Loaded, is_outdated: bool) -> Result<Outcome> {
        let (context, forge, branch) = (self.context, &route.forge, self.worktree.branch.clone().unwrap_or_default());
        forge.preflight()?;
        let found = forge.find(&branch)?;
        if let Some(pull) = found.as_ref().filter(|pull| pull.state != PullState::Open)
            && let Some(outcome) = self.ended_pull(route, &loaded, pull)?
        {
            return Ok(outcome);
        }
        let found = found.filter(|pull| pull.state == PullState::Open);
        forge.require_source(&branch)?;
        let (base, base_name) =
            route.fetch_base()?.map_or_else(|| context.base_tip().map(|tip| (tip, context.base.clone())), Ok)?;
        // Reviewers push suggestions, and the forge can update the branch. With sync on, the branch is
        // on the remote before it has a pull request.
        let theirs = match (&found, sharing::remote(context)?) {
            (Some(_), _) => route.fetch_branch(&branch)?,
            (None, Some(remote)) => {
                context.remote_branch(&branch)?.map(|tip| (tip, format!("{}/{branch}", remote.name)))
            }
            (None, None) => None,
        };
        if let Some((theirs, name)) = theirs {
            loaded = proceed!(self.bring_in(loaded, theirs, &name, true));
        }
        // Once it is open, a new head would restart its checks and may dismiss its reviews.
        let conflicts = self.conflicts_with(base)?;
        if found.is_none() || is_outdated || !conflicts.real.is_empty() || !conflicts.settled.is_empty() {
            loaded = proceed!(self.bring_in(loaded, base, &base_name, true));
        }
        if loaded.feature.merged {
            return self.note_merged(&loaded);
        }
        let feature = &loaded.feature;
        let proven = proceed!(self.prove_tip(feature));
        let is_pushed = found.as_ref().is_some_and(|pull| pull.head == proven.tip);
        if !is_pushed {
            self.confirm_claim(None)?;
            route.push(&branch, proven.tip)?;
        }
        let body = self.pull_body(feature, &proven)?;
        let pull = match found {
            Some(pull) => pull,
            None => forge.create(
                &branch,
                &context.base,
                &subject(context, self.id(), "feat", &feature.title(), &[]),
                &body,
            )?,
        };
        let opened = PullRef { number: pull.number, url: pull.url.clone(), head: Id(proven.tip) };
        if feature.state.progress.pull.as_ref() != Some(&opened) {
            self.runner.note(format!("Pull request: {}", pull.url));
            self.record(Happened::PullOpened(opened))?;
        }
        self.require_qa(forge, feature, &pull, proven.tip)?;
        let pull = proceed!(self.await_green(route, &loaded, pull.number, proven.tip));
        self.require_proof(feature, &proven)?;
        if !pull.queued {
            self.confirm_claim(None)?;
            forge.merge(&pull, context.settings.values.parsed("mergeMethod")?.unwrap_or_default())?;
        }
        let mut poll = Poll::new();
        loop {
            let pull = forge.view(pull.number)?;
            if let Some(outcome) = self.ended_pull(route, &self.load()?, &pull)? {
                return Ok(outcome);
            }
            if !poll.again_within(self.grace()?)? {
                return Err(self.wait_on(feature, &pull, "merge_pending", "is waiting for merge".to_owned()));
            }
        }
    }

    fn grace(&self) -> Result<Duration> {
        Ok(self.context.settings.values.duration("checkGrace")?.unwrap_or(Duration::from_secs(20)))
    }

    pub(super) fn wait_on(&self, feature: &Feature, pull: &Pull, code: &'static str, why: String) -> anyhow::Error {
        let hint = format!("See {}. `{}` looks again.", pull.url, command_for("step", self.id()));
        self.wait(feature, code, format!("pull request #{} {why}", pull.number), hint)
    }

    /// The outcome if the pull request is merged, a stop if it was closed, and none if it is open or
    /// belongs to earlier work on a branch of the same name.
    fn ended_pull(&self, route: &Route, loaded: &Loaded, pull: &Pull) -> Result<Option<Outcome>> {
        let (repo, feature, tip) = (&self.context.repo, &loaded.feature, self.checkout().head_commit()?);
        let is_ours =
            feature.state.progress.pull.as_ref().is_some_and(|known| known.number == pull.number) || pull.head == tip;
        if pull.state == PullState::Open || !is_ours {
            return Ok(None);
        }
        if pull.state == PullState::Closed {
            return Err(self.wait_on(
                feature,
                pull,
                "pull_closed",
                "was closed without merging; reopen it, or open another".to_owned(),
            ));
        }
        let head: Option<Oid> = pull.head.parse().ok();
        // Commits made after the merge still have to land, in a new pull request.
        if head.is_some_and(|head| head != tip && repo.is_ancestor(head, tip).unwrap_or(false)) {
            return Ok(None);
        }
        self.follow(feature, || Ok(route.fetch_base()?.map(|(tip, _)| tip)));
        let commit =
            pull.merge_commit.as_ref().and_then(|commit| commit.parse().ok()).filter(|commit| repo.has_object(*commit));
        let verified = head == Some(tip) && GateResult::prove(&self.store().gate_results(repo.tree_of(tip)?)?);
        if let Some(commit) = commit.filter(|commit| *commit != tip) {
            let fields = [
                ("Feature", self.id().to_owned()),
                ("Step", "land".to_owned()),
                ("Head", pull.head.clone()),
                ("Pull request", pull.url.clone()),
                ("Cost", feature.state.cost.to_string()),
            ];
            self.write(|transaction| transaction.note_commit(commit, &fields))?;
        }
        let commit = commit.map_or_else(|| self.context.base_tip(), Ok)?;
        self.landed(feature, Some(commit), head, &format!("pull request #{}", pull.number), verified).map(Some)
    }

    /// Waits until the pull request may be merged at `tip`.
    fn await_green(&self, route: &Route, loaded: &Loaded, number: u64, tip: Oid) -> Stage<Pull> {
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

    fn pull_body(&self, feature: &Feature, proven: &Proven) -> Result<String> {
        // A code span keeps mentions, closing keywords and markup in other people's text inert.
        let inert = |text: &str| format!("`{}`", crate::inert::on_one_line(text).replace('`', "'"));
        let tasks = &feature.docs.tasks;
        let mut body = format!(
            "{}: {} of {} tasks done.\n\n## Spec\n\n",
            inert(&feature.title()),
            tasks.done_count(),
            tasks.tasks.len()
        );
        let files = self.context.repo.files(self.context.repo.tree_of(proven.tip)?);
        let mut documents: Vec<String> = files
            .list(&self.folder.path)?
            .into_iter()
            .map(|entry| entry.name)
            .filter(|name| name.ends_with(".md"))
            .collect();
        documents.sort();
        let is_gitlab = super::forge(self.context)?.is_some_and(|forge| forge.name() == "GitLab");
        for path in documents.iter().map(|name| self.file(name)) {
            // Relative to the pull request's page, so that they work on any host.
            let encoded = percent_encoding::utf8_percent_encode(&path, UNSAFE_IN_LINK);
            writeln!(
                body,
                "- [{}]({}/blob/{}/{encoded})",
                inert(&path),
                if is_gitlab { "../-" } else { ".." },
                proven.tip
            )?;
        }
        writeln!(body, "\n## Gates\n\nOn {}:\n", proven.tip)?;
        for gate in &proven.gates {
            writeln!(body, "- {gate}: {}", inert(&gate.command))?;
        }
        if proven.gates.is_empty() {
            writeln!(body, "- None is set or detected, so this is unverified.")?;
        }
        for remark in remarks(feature) {
            writeln!(body, "\n{}", inert(&remark))?;
        }
        Ok(self.redactor().apply(&body))
    }
}

const UNSAFE_IN_LINK: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
