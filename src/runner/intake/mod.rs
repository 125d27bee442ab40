//! What the runner does for `new` outside the step transaction: it consults the user, runs
//! researchers side by side, and records the final report.

mod completion;
mod research;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Runner, command_for, interrupted, redactor};
use crate::catalog::{Context, Loaded};
use crate::error::{Code, Failure};
use crate::files::Disk;
use crate::process::interrupt;
use crate::store::intake::Stage;
use crate::store::{Happened, Transaction};
use crate::workflow::Wait;
use crate::workflow::intake::{Ask, Reply, papers};

/// A decision as it is put to a person.
pub struct Consultation<'a> {
    pub ask: &'a Ask,
    /// The plan's file, where the feature has a worktree.
    pub plan: Option<PathBuf>,
    /// Opens a file in the user's editor.
    pub edit: &'a dyn Fn(&Path) -> Result<()>,
}

pub enum Response {
    Reply(Reply),
    /// The user changed the files, so the question may be another now.
    Edited,
}

pub fn append(transaction: &mut Transaction, feature: &str, stages: &[Stage]) -> Result<()> {
    stages.iter().try_for_each(|stage| transaction.append(feature, Happened::Stage(Box::new(stage.clone()))).map(drop))
}

/// Records the reply, unless another got there first. It needs no claim: a waiting feature runs no step.
pub fn record_reply(context: &Context, loaded: &Loaded, ask: &Ask, reply: Reply) -> Result<Vec<Stage>> {
    let (feature, repo) = (&loaded.feature, &context.repo);
    let redactor = redactor(&Disk(repo.top().to_owned()));
    let stages = ask.settle(feature, reply, &|text| redactor.apply(text))?;
    context.store().write(|transaction| {
        if transaction.recorded(feature.id())?.state.progress != feature.state.progress {
            crate::fail!(
                AlreadyAnswered,
                format!("decision {} was settled meanwhile", ask.decision),
                format!("`{}` says what waits now.", command_for("next", feature.id()))
            );
        }
        append(transaction, feature.id(), &stages)
    })?;
    Ok(stages)
}

/// The command that replies to a decision, with a placeholder for what the user has to fill in.
pub fn reply_command(feature: &str, wait: Wait) -> String {
    match wait {
        Wait::Approval => command_for("approve", feature),
        Wait::Route => command_for("answer", feature) + " ROUTE",
        Wait::Approach => command_for("answer", feature) + " NUMBER",
        _ => command_for("answer", feature) + " TEXT",
    }
}

impl Runner<'_> {
    /// Puts the decision to the user, or takes what is recommended with `--yes`. Returns whether
    /// that may have ended the wait.
    pub fn consult(&self, loaded: &Loaded, wait: Wait) -> Result<bool> {
        let Some(ask) = Ask::of(&loaded.feature, wait) else { return Ok(false) };
        let consultation =
            Consultation { ask: &ask, plan: plan_path(loaded), edit: &|file| self.context.repo.edit(file) };
        let response = if self.options.yes {
            Some(Response::Reply(Reply::Recommended))
        } else {
            self.observer.consult(&consultation)
        };
        let reply = match response {
            Some(Response::Reply(reply)) => reply,
            Some(Response::Edited) => return Ok(true),
            None if interrupt::requested() => return Err(interrupted()),
            None => return Ok(false),
        };
        match record_reply(self.context, loaded, &ask, reply) {
            Ok(stages) => self.announce(&stages),
            Err(error) if Failure::is(&error, Code::BadAnswer) && self.options.yes => return Err(error),
            Err(error) if Failure::is(&error, Code::BadAnswer) || Failure::is(&error, Code::AlreadyAnswered) => {
                self.warn(error.to_string())
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Tells what the step's own line does not.
    pub fn announce(&self, stages: &[Stage]) {
        for stage in stages {
            match stage {
                Stage::SpecRefined { assumed: true, .. } => self.warn(papers::ASSUMED),
                Stage::Routing { .. } | Stage::ResearchRouted { .. } | Stage::ApproachChosen { .. } => {
                    self.note(stage.summary())
                }
                Stage::Detailed { auto: true, .. } | Stage::PlanApproved { .. } | Stage::Interrogation(_) => {
                    self.note(stage.summary())
                }
                _ => {}
            }
        }
    }
}

pub fn plan_path(loaded: &Loaded) -> Option<PathBuf> {
    let feature = &loaded.feature;
    loaded.place.worktree.as_ref().map(|worktree| worktree.path.join(feature.file(feature.folder.layout.plan_file())))
}
