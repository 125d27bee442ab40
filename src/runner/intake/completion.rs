//! The final report. It is an event, so it can be shown again after the branch has landed.

use anyhow::{Context as _, Result};

use crate::catalog::Loaded;
use crate::runner::Session;
use crate::store::intake::{Completion, Stage};
use crate::store::{Happened, Id, Step};
use crate::workflow::intake::{self, papers};

const MAX_LISTED: usize = 200;

impl Session<'_> {
    /// Records that a feature from `new` is built and reviewed, unless that is recorded already.
    pub(in crate::runner) fn note_complete(&self, loaded: &Loaded) -> Result<()> {
        let (feature, repo) = (&loaded.feature, &self.context.repo);
        let Some(intake) = intake::of(feature).filter(|intake| intake.complete.is_none()) else { return Ok(()) };
        let Some((branch, tip)) = loaded.place.branch.clone() else { return Ok(()) };
        let fork = repo
            .merge_base(self.context.base_tip()?, tip)?
            .context("the feature's branch shares no history with the base")?;
        let mut commits = Vec::new();
        for id in repo.commits_since(fork, tip)?.into_iter().take(MAX_LISTED).rev() {
            commits.push(format!(
                "{} {}",
                Id(id).short(),
                repo.commit(id)?.message.to_string().lines().next().unwrap_or_default()
            ));
        }
        let (mut summary, mut gates) = (Vec::new(), Vec::new());
        for (_, event) in self.store().events(self.store().recorded(self.id())?.tip.as_slice())? {
            let Happened::StepPassed(passed) = event.happened else { continue };
            gates = if passed.gates.is_empty() { gates } else { passed.gates };
            if passed.work.step == Step::Implement && !passed.summary.is_empty() && summary.len() < MAX_LISTED {
                summary.push(passed.summary);
            }
        }
        let (changes, redactor) = (repo.diff(repo.tree_of(fork)?, repo.tree_of(tip)?)?, self.redactor());
        let completion = Completion {
            title: redactor.apply(&feature.title()),
            summary,
            branch,
            fork: Id(fork),
            tasks: feature.docs.tasks.done_count(),
            verified: loaded.is_verified(self.context)?,
            gates,
            verdict: intake.review.as_ref().map(|review| review.verdict),
            warnings: papers::warnings(feature),
            files: changes.iter().take(MAX_LISTED).map(|change| change.name().into_owned()).collect(),
            commits: commits.iter().map(|line| redactor.apply(line)).collect(),
        };
        self.record(Happened::Stage(Box::new(Stage::Complete(completion))))
    }
}
