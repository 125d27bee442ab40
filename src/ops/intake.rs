//! `new` and `answer`, and the part of `approve` that is about a plan. Each records what the user
//! said; the ordinary run then goes on from there.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Acknowledgement;
use crate::catalog::{Context, Loaded};
use crate::config::Land;
use crate::fail;
use crate::process::interrupt;
use crate::runner::intake::{Consultation, Response, append, plan_path, record_reply, reply_command};
use crate::runner::{self, Observer, command_for, unanswered};
use crate::store::intake::{Completion, Stage};
use crate::workflow::intake::{self, Ask, Reply};
use crate::workflow::{Decision, Wait};

/// The final report on a feature from `new`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Built {
    #[serde(flatten)]
    pub completion: Completion,
    /// None once it has landed.
    pub commands: Option<Commands>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Commands {
    pub review: String,
    pub land: String,
    pub discard: String,
}

impl Built {
    pub(super) fn of(context: &Context, loaded: &Loaded) -> Result<Option<Built>> {
        let Some(mut completion) = intake::of(&loaded.feature).and_then(|it| it.complete.clone()) else {
            return Ok(None);
        };
        // The gates may have passed since the report was recorded, as in a landing.
        if !completion.verified && loaded.is_verified(context)? {
            (completion.verified, completion.gates) = (true, Vec::new());
        }
        let id = loaded.feature.id();
        let commands = loaded.place.branch.as_ref().filter(|_| !loaded.feature.merged).map(|(branch, _)| Commands {
            review: format!("git diff {}", shell_words::quote(&format!("{}..{branch}", completion.fork.short()))),
            land: command_for("land", id),
            discard: command_for("clear", id),
        });
        Ok(Some(Built { completion, commands }))
    }
}

/// The question behind a decision to wait, if it is one.
pub fn asked(loaded: &Loaded, decision: &Decision) -> Option<Ask> {
    match decision {
        Decision::Wait(wait, _) => Ask::of(&loaded.feature, *wait),
        _ => None,
    }
}

/// `new --land`. When it is not told `how`, it lands as the settings say, else as the remote suggests.
pub fn ask_to_land(context: &mut Context, how: Option<Land>) -> Result<()> {
    let how = match how.or(context.policy.land.filter(|how| *how != Land::None)) {
        Some(how) => how,
        None if runner::forge(context)?.is_some() => Land::Pr,
        None => Land::Local,
    };
    (context.policy.land, context.policy.lands_new) = (Some(how), how != Land::None);
    Ok(())
}

fn settle(context: &Context, loaded: &Loaded, ask: &Ask, id: Option<&str>, reply: Reply) -> Result<Acknowledgement> {
    let feature = loaded.feature.id();
    if let Some(id) = id.filter(|id| *id != ask.decision) {
        fail!(
            UnknownDecision,
            format!("decision `{id}` does not wait; {feature} is {}", ask.reason()),
            format!("`{}` shows what is asked now.", command_for("next", feature))
        );
    }
    let message = record_reply(context, loaded, ask, reply)?.iter().map(Stage::summary).collect::<Vec<_>>().join("; ");
    Ok(Acknowledgement { feature: feature.to_owned(), message, next: Some(command_for("run", feature)) })
}

/// The feature and what it asks. It is an error if it asks nothing.
pub fn waiting(context: &Context, feature: Option<&str>) -> Result<(Loaded, Ask)> {
    let loaded = context.catalog()?.select_one(feature)?;
    let progress = &loaded.feature.state.progress;
    match asked(&loaded, &loaded.decide(context)?) {
        Some(ask) => Ok((loaded, ask)),
        None if progress.blocked.is_some() || !progress.blocked_tasks.is_empty() => fail!(
            NothingToAnswer,
            format!("what waits in {} is blocked work, which `unblock` answers", loaded.feature.id()),
            format!("Run `{} -m ANSWER`.", command_for("unblock", loaded.feature.id()))
        ),
        None => fail!(
            NothingToAnswer,
            format!("nothing in {} waits for an answer", loaded.feature.id()),
            format!("`{}` says what comes next.", command_for("next", loaded.feature.id()))
        ),
    }
}

/// Records the reply to what waits. With `id`, only if that is the decision that waits.
pub fn answer(context: &Context, feature: Option<&str>, id: Option<&str>, text: &str) -> Result<Acknowledgement> {
    let (loaded, ask) = waiting(context, feature)?;
    settle(context, &loaded, &ask, id, Reply::Text(text.to_owned()))
}

/// Puts what waits to the user again, and records the reply.
pub fn ask_again(
    context: &Context,
    observer: &dyn Observer,
    feature: &str,
    id: Option<&str>,
) -> Result<Acknowledgement> {
    interrupt::install();
    loop {
        let (loaded, ask) = waiting(context, Some(feature))?;
        let consultation = Consultation { ask: &ask, plan: plan_path(&loaded), edit: &|file| context.repo.edit(file) };
        match observer.consult(&consultation) {
            Some(Response::Reply(reply)) => return settle(context, &loaded, &ask, id, reply),
            Some(Response::Edited) => {}
            None if interrupt::requested() => return Err(runner::interrupted()),
            None => return Err(unanswered(&loaded, &ask)),
        }
    }
}

/// Approves the plan, or overrules a review that keeps failing. None if it is neither that waits.
pub(super) fn approve(context: &Context, loaded: &Loaded, id: Option<&str>) -> Result<Option<Acknowledgement>> {
    let (feature, decision) = (&loaded.feature, loaded.decide(context)?);
    let holds = feature.state.progress.decisions();
    if holds.iter().any(|hold| Some(hold.id.as_str()) == id) {
        return Ok(None);
    }
    match asked(loaded, &decision) {
        Some(ask) if ask.wait == Wait::Approval => settle(context, loaded, &ask, id, Reply::Approve).map(Some),
        Some(ask) if id.is_none() && holds.is_empty() => fail!(
            NothingToApprove,
            format!("{} is {}", feature.id(), ask.reason()),
            format!("Run `{}`.", reply_command(feature.id(), ask.wait))
        ),
        None if id.is_none()
            && matches!(decision, Decision::Wait(..))
            && intake::is_escalated(feature, &context.policy) =>
        {
            context.store().write(|transaction| append(transaction, feature.id(), &[Stage::ReviewOverruled]))?;
            let (message, next) = (Stage::ReviewOverruled.summary(), Some(command_for("run", feature.id())));
            Ok(Some(Acknowledgement { feature: feature.id().to_owned(), message, next }))
        }
        _ => Ok(None),
    }
}

/// Whether the feature was started with `new`, so that a reply is followed by the rest of its run.
pub fn is_from_idea(context: &Context, feature: &str) -> Result<bool> {
    Ok(context.store().recorded(feature)?.state.progress.intake.is_some())
}
