//! Landing through a pull request. The forge's CLI is no gate: we read the checks of the very commit
//! that we proved, merge only that commit, and believe in the merge only when the forge reports it.

use anyhow::Result;

use super::checks::Poll;
use super::inherited::Bound;
use super::{Proven, Route, Stage, note_merged, proceed};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::forge::{Method, Pull, PullState};
use crate::git::Oid;
use crate::runner::catch_up::CatchUp;
use crate::runner::transaction::subject;
use crate::runner::{Outcome, Session, command_for, sharing};
use crate::store::{Awaited, GateResult, Happened, Id, PullRef, Rewritten, Sides, Step, Waiting};
use crate::workflow::Feature;

impl Session<'_> {
    /// `is_outdated` says that the forge wants the base brought in.
    pub(super) fn land_by_pull_request(&self, route: &Route, loaded: Loaded, is_outdated: bool) -> Result<Outcome> {
        let (forge, branch) = (&route.forge, self.worktree.branch.as_deref().unwrap_or_default());
        forge.preflight()?;
        let open = proceed!(self.open_pull(route, &loaded, branch));
        forge.require_source(branch)?;
        let loaded = proceed!(self.catch_up(route, loaded, branch, open.is_some(), is_outdated));
        if loaded.feature.merged {
            return note_merged(self.context, &loaded);
        }
        let feature = &loaded.feature;
        self.require_submodules_pushed(feature, self.context.base_tip()?, false)?;
        let proven = proceed!(self.prove_tip(feature, route.fetched_base()?));
        let pull = self.propose(route, feature, branch, open, &proven)?;
        self.require_qa(forge, feature, &pull, proven.tip)?;
        let pull = proceed!(self.await_green(route, &loaded, pull.number, proven.tip));
        self.require_proof(feature, &proven)?;
        self.merge_pull(route, feature, &pull)
    }

    /// The branch's pull request, if it has one that is open.
    fn open_pull(&self, route: &Route, loaded: &Loaded, branch: &str) -> Stage<Option<Pull>> {
        let Some(pull) = route.forge.find(branch)? else { return Ok(Ok(None)) };
        if pull.state != PullState::Open {
            return Ok(self.ended_pull(route, loaded, &pull)?.map_or(Ok(None), Err));
        }
        self.require_our_base(&loaded.feature, &pull)?;
        Ok(Ok(Some(pull)))
    }

    /// Merges in what others have pushed to the branch, and the base where that is needed.
    fn catch_up(
        &self,
        route: &Route,
        mut loaded: Loaded,
        branch: &str,
        is_open: bool,
        is_outdated: bool,
    ) -> Stage<Loaded> {
        let context = self.context;
        let (base, base_name) =
            route.fetch_base()?.map_or_else(|| context.base_tip().map(|tip| (tip, context.base.clone())), Ok)?;
        // Reviewers push suggestions, and the forge can update the branch. With sync on, the branch is
        // on the remote before it has a pull request.
        let theirs = match sharing::remote(context)? {
            _ if is_open => route.fetch_branch(branch)?,
            Some(remote) => context.remote_branch(branch)?.map(|tip| (tip, format!("{}/{branch}", remote.name))),
            None => None,
        };
        let out =
            theirs.as_ref().map(|(tip, _)| *tip).filter(|_| self.merge_method().is_ok_and(|it| it == Method::Squash));
        if let Some((theirs, name)) = theirs {
            if self.follow_rewrite(route, &loaded.feature, branch, theirs)? {
                loaded = self.load()?;
                if !matches!(loaded.decide(context)?.step(), Some(Step::Land) | None) {
                    return self.step().map(Err);
                }
            }
            loaded = match self.bring_in(loaded, theirs, &name, true)? {
                Ok(loaded) => loaded,
                ended => return Ok(ended),
            };
        }
        self.require_own_work(&loaded.feature, base, &base_name, Bound::PullRequest { out })?;
        // Once it is open, a new head would restart its checks and may dismiss its reviews.
        let conflicts = self.conflicts_with(base)?;
        let needs_base = !is_open || is_outdated || !conflicts.real.is_empty() || !conflicts.settled.is_empty();
        if needs_base { self.bring_in(loaded, base, &base_name, true) } else { Ok(Ok(loaded)) }
    }

    /// A merge of the branch's copy would undo a rewrite of either. Returns whether there was one.
    fn follow_rewrite(&self, route: &Route, feature: &Feature, branch: &str, theirs: Oid) -> Result<bool> {
        let (context, repo, ours) = (self.context, &self.context.repo, self.checkout().head_commit()?);
        let (name, is_shared) = (route.source(branch).0, self.has_shared_point_with(route, branch)?);
        let shared = self.store().shared_point(self.id())?.filter(|_| is_shared);
        let sides = Sides { branch, remote: &name, ours, theirs, shared }.with_reflogs(repo)?;
        let rewritten = sides.rewritten(repo)?;
        if rewritten == Rewritten::Neither {
            return Ok(false);
        }
        let replace = repo.git_on(branch, &["push", "--force-with-lease", &name, &format!("{ours}:{branch}")]);
        if rewritten == Rewritten::Ours && self.merge_method()? != Method::Squash {
            let hint = format!(
                "With this speckit.mergeMethod, the commits that you dropped would reach {}. Run `{replace}`, then run again.",
                context.base
            );
            return Err(sides.diverged("differ, as you rewrote the branch", hint));
        }
        let remote = &sharing::remote_named(context, Some(&name))?;
        let catch_up = CatchUp { context, observer: self.runner.observer, remote };
        catch_up.after_rewrite(&feature.state, &sides, &self.worktree, is_shared)?;
        if rewritten == Rewritten::Ours {
            self.runner.warn(format!(
                "only the rewritten files of {branch} land, but its old commits stay on {name}; `{replace}` removes them"
            ));
        }
        Ok(true)
    }

    /// There is one shared point, and with sync on it is about the remote that state is shared through.
    fn has_shared_point_with(&self, route: &Route, branch: &str) -> Result<bool> {
        Ok(sharing::remote(self.context)?.is_none_or(|remote| route.source(branch) == (remote.name, None)))
    }

    fn merge_method(&self) -> Result<Method> {
        Ok(self.context.settings.values.parsed("mergeMethod")?.unwrap_or_default())
    }

    /// Pushes the proven commit, opens a pull request unless one is `open`, and records it.
    fn propose(
        &self,
        route: &Route,
        feature: &Feature,
        branch: &str,
        open: Option<Pull>,
        proven: &Proven,
    ) -> Result<Pull> {
        let (context, forge) = (self.context, &route.forge);
        if open.as_ref().is_none_or(|pull| pull.head != proven.tip) {
            self.confirm_claim(None)?;
            route.push(branch, proven.tip)?;
        }
        if self.has_shared_point_with(route, branch)? {
            let remote = sharing::remote(context)?;
            self.store()
                .write(|transaction| transaction.note_pushed(self.id(), branch, proven.tip, remote.as_ref()))?;
        }
        let create = || {
            let title = subject(context, self.id(), "feat", &feature.title(), &[]);
            forge.create(branch, &context.base, &title, &self.pull_body(forge, feature, proven)?)
        };
        let pull = open.map_or_else(create, Ok)?;
        let opened = PullRef { number: pull.number, url: pull.url.clone(), head: Id(proven.tip) };
        if feature.state.progress.pull.as_ref() != Some(&opened) {
            self.runner.note(format!("Pull request: {}", pull.url));
            self.record(Happened::PullOpened(opened))?;
        }
        Ok(pull)
    }

    /// Whatever is merged into another branch has not landed, and was not proven there.
    pub(super) fn require_our_base(&self, feature: &Feature, pull: &Pull) -> Result<()> {
        let (theirs, ours) = (&pull.base, &self.context.base);
        let why = match pull.state {
            _ if theirs == ours => return Ok(()),
            PullState::Open => format!("goes into {theirs}, not {ours}; change its base"),
            _ => format!("was merged into {theirs}, not {ours}; open another"),
        };
        Err(self.wait_on(feature, pull, Code::PullOtherBase, why))
    }

    fn merge_pull(&self, route: &Route, feature: &Feature, pull: &Pull) -> Result<Outcome> {
        let forge = &route.forge;
        if !pull.queued {
            self.confirm_claim(None)?;
            forge.merge(pull, self.merge_method()?)?;
        }
        let mut poll = Poll::new();
        loop {
            let pull = forge.view(pull.number)?;
            if let Some(outcome) = self.ended_pull(route, &self.load()?, &pull)? {
                return Ok(outcome);
            }
            if !poll.again_within(self.grace()?)? {
                return Err(self.wait_for_merge(feature, &pull, "is waiting for merge"));
            }
        }
    }

    pub(super) fn wait_on(&self, feature: &Feature, pull: &Pull, code: Code, why: String) -> anyhow::Error {
        self.wait_on_forge(feature, pull, Awaited::Pull, code, &why)
    }

    /// All is done here, and the merge is up to a queue or a person.
    pub(super) fn wait_for_merge(&self, feature: &Feature, pull: &Pull, why: &str) -> anyhow::Error {
        self.wait_on_forge(feature, pull, Awaited::Merge, Code::MergePending, why)
    }

    fn wait_on_forge(&self, feature: &Feature, pull: &Pull, on: Awaited, code: Code, why: &str) -> anyhow::Error {
        let hint = format!("See {}. `{}` looks again.", pull.url, command_for("step", self.id()));
        self.wait_for(feature, code, Waiting { on, reason: format!("pull request #{} {why}", pull.number) }, hint)
    }

    /// The outcome if the pull request is merged, a stop if it was closed, and none if it is open or
    /// belongs to earlier work on a branch of the same name.
    pub(super) fn ended_pull(&self, route: &Route, loaded: &Loaded, pull: &Pull) -> Result<Option<Outcome>> {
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
                Code::PullClosed,
                "was closed without merging; reopen it, or open another".to_owned(),
            ));
        }
        let head: Option<Oid> = pull.head.parse().ok();
        // Commits made after the merge still have to land, in a new pull request.
        if head.is_some_and(|head| head != tip && repo.is_ancestor(head, tip).unwrap_or(false)) {
            return Ok(None);
        }
        // So does the work of a merge that the base has lost.
        if let Some(Id(dropped)) = feature.state.progress.dropped
            && pull.merge_commit.as_ref().is_none_or(|commit| commit.parse().ok() == Some(dropped))
            && !route.fetch_base()?.map_or(Ok(false), |(tip, _)| repo.is_ancestor(dropped, tip))?
        {
            return Ok(None);
        }
        self.require_our_base(feature, pull)?;
        self.follow(feature, || Ok(route.fetch_base()?.map(|(tip, _)| tip)));
        let commit =
            pull.merge_commit.as_ref().and_then(|commit| commit.parse().ok()).filter(|commit| repo.has_object(*commit));
        let landed_tree = repo.tree_of(commit.unwrap_or(tip))?;
        let verified = head == Some(tip) && GateResult::prove(&self.store().gate_results(landed_tree)?);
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
}
