//! The tools. Each is its arguments, whose comments a model reads, and one call to `ops`.
//!
//! Nothing here approves, answers, unblocks, lands or lets a gate be red: those are the user's.

use std::path::PathBuf;

use anyhow::Result;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::reply::Reply;
use crate::catalog::Target;
use crate::error::{Code, Failure};
use crate::ops;
use crate::runner::Options;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Adds,
    Overwrites,
}

/// Declares the tools: a description, an effect, a name, the arguments, and what is done with them.
macro_rules! tools {
    ($(
        $(#[doc = $about:literal])+
        $effect:ident $name:ident($call:ident, $($(#[$field:meta])* $argument:ident: $type:ty),* $(,)?) $body:block
    )*) => {
        $(mod $name {
            use super::*;

            #[derive(Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            pub struct Arguments {
                $($(#[$field])* $argument: $type,)*
            }

            pub fn run($call: &Call, arguments: JsonObject) -> Result<Reply> {
                let Arguments { $($argument),* } = parse(arguments)?;
                $body
            }
        })*

        pub fn list() -> Vec<Tool> {
            vec![$(describe::<$name::Arguments>(stringify!($name), concat!($($about),+), Effect::$effect)),*]
        }

        pub fn find(name: &str) -> Option<fn(&Call, JsonObject) -> Result<Reply>> {
            match name {
                $(stringify!($name) => Some($name::run),)*
                _ => None,
            }
        }
    };
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Only {
    Ready,
    Blocked,
}

tools! {
    /// The next step, and why. With claim=true it is yours: do what `prompt` says in `worktree`, then
    /// call `done` with `claim`. Start here.
    Adds next(call, feature: Option<String>, milestone: Option<String>, claim: Option<bool>) {
        let target = Target { feature, milestone };
        match claim {
            Some(true) => call.act(None, None, |at| {
                ops::hold::next_claim(&at.context, call, &target, Options::default()).map(with_directions)
            }),
            _ => call.reply(&ops::next::next(&call.open()?, &target, false)?, None),
        }
    }

    /// Finish the claimed step: runs the gates, commits, and ends the claim. If it refuses, the claim
    /// is still yours: fix what it names and call it again.
    Adds done(
        call,
        claim: Option<String>,
        /// Path, in place of claim
        worktree: Option<PathBuf>,
        /// Your reply, if the prompt asks for one
        reply: Option<String>,
    ) {
        let (claim, reply) = (claim.as_deref(), reply.unwrap_or_default());
        call.act(claim, worktree.as_deref(), |at| ops::hold::done(&at.context, call, claim, &reply))
    }

    /// Record a one-line note on your claim and renew its lease. Call it during long work.
    Adds progress(call, claim: String, note: String) {
        call.act(Some(&claim), None, |at| ops::progress::progress(&at.context, Some(&claim), &note))
    }

    /// Claim one particular feature or task for a worktree. `next` with claim=true chooses for you.
    Adds claim(call, feature: String, task: Option<String>, worktree: Option<PathBuf>) {
        call.act(None, worktree.as_deref(), |at| ops::hold::claim(&at.context, call, &feature, task.as_deref()))
    }

    /// Give up a claim without finishing. Its files stay for the next holder.
    Adds release(
        call,
        claim: Option<String>,
        /// Path, in place of claim
        worktree: Option<PathBuf>,
    ) {
        call.act(claim.as_deref(), worktree.as_deref(), |at| ops::hold::release(&at.context, call, claim.as_deref(), None, None))
    }

    /// Say why work cannot go on without the user. Ends your claim on it. Give claim, or feature and task.
    Adds block(call, reason: String, claim: Option<String>, feature: Option<String>, task: Option<String>) {
        call.act(claim.as_deref(), None, |at| {
            let (feature, task) = at.subject(feature.as_deref(), task.as_deref());
            ops::decisions::block(&at.context, call, feature, task, &reason)
        })
    }

    /// Propose work that you came across as a new task, instead of doing it. The user decides.
    Adds discover(call, title: String, claim: Option<String>, feature: Option<String>) {
        call.act(claim.as_deref(), None, |at| {
            let (feature, task) = at.subject(feature.as_deref(), None);
            ops::discover::discover(&at.context, feature, task, &title)
        })
    }

    /// Save the files of a worktree, named by claim or path, before a risky change.
    Adds checkpoint(call, claim: Option<String>, worktree: Option<PathBuf>, label: Option<String>) {
        call.act(claim.as_deref(), worktree.as_deref(), |at| ops::recover::checkpoint(&at.context, label.as_deref()))
    }

    /// Take a worktree, named by claim or path, back to a checkpoint. What it replaces is saved first.
    Overwrites rollback(
        call,
        claim: Option<String>,
        worktree: Option<PathBuf>,
        /// Default: the latest
        id: Option<String>,
    ) {
        // By default it would be the server's own folder, which is likely to hold the user's work.
        if claim.is_none() && worktree.is_none() {
            return Err(refusal("neither `claim` nor `worktree` says which worktree to take back"));
        }
        call.act(claim.as_deref(), worktree.as_deref(), |at| ops::recover::rollback(&at.context, id.as_deref()))
    }

    /// Where each feature stands, the unfinished ones first.
    Reads status(call, feature: Option<String>, milestone: Option<String>, limit: Option<usize>) {
        let mut report = ops::status::status(&call.open()?, &Target { feature, milestone })?;
        report.features.sort_by_key(|row| row.state == ops::status::State::Done);
        call.reply(&report, limit)
    }

    /// Tasks, the open ones first; or only the ready ones; or the blocked ones, with what each waits for.
    Reads tasks(call, feature: Option<String>, milestone: Option<String>, only: Option<Only>, limit: Option<usize>) {
        use ops::tasks::{Filter, State};
        let filter = match only {
            None => Filter::All,
            Some(Only::Ready) => Filter::Ready,
            Some(Only::Blocked) => Filter::Blocked,
        };
        let mut report = ops::tasks::tasks(&call.open()?, &Target { feature, milestone }, filter)?;
        report.tasks.sort_by_key(|row| row.state == State::Done);
        call.reply(&report, limit)
    }

    /// The plan for the remaining tasks: strategy, waves, teams, critical path and dependencies.
    Reads graph(call, feature: Option<String>, milestone: Option<String>, limit: Option<usize>) {
        let mut report = ops::graph::graph(&call.open()?, &Target { feature, milestone })?;
        report.tasks.sort_by_key(|node| node.state == ops::tasks::State::Done);
        call.reply(&report, limit)
    }

    /// What one task needs: its text, acceptance criteria, parts of spec and plan, conventions and gates.
    Reads context(call, task: String, feature: Option<String>) {
        call.reply(&ops::context::task_context(&call.open()?, feature.as_deref(), &task)?, None)
    }

    /// Every worktree that needs attention, or with all=true every one: its holder, phase and verdict.
    Reads board(call, all: Option<bool>, limit: Option<usize>) {
        let request = ops::watch::Request { all: all.unwrap_or(false), ..Default::default() };
        call.reply(&ops::watch::watch(&call.open()?, call, &request)?, limit)
    }

    /// Progress, time, tokens, cost, retries, rollbacks and blockers.
    Reads report(call, feature: Option<String>, milestone: Option<String>, limit: Option<usize>) {
        let mut report = ops::report::report(&call.open()?, &Target { feature, milestone })?;
        report.features.sort_by_key(|feature| feature.status.state == ops::status::State::Done);
        report.features.iter_mut().for_each(|feature| feature.attempts.reverse());
        call.reply(&report, limit)
    }
}

/// A prompt is written for an agent that was started in the worktree, and a client was not.
fn with_directions(mut next: ops::next::Report) -> ops::next::Report {
    if let (Some(prompt), Some(worktree)) = (&mut next.prompt, &next.worktree) {
        *prompt = format!(
            "For this step, \"the current directory\" is the worktree {worktree}. Read and edit files only there, and \
             end with the `done` tool.\n\n{prompt}"
        );
    }
    next
}

fn refusal(message: impl Into<String>) -> anyhow::Error {
    Failure::new(Code::Usage, message, "Call the tool again with the arguments that its schema lists.").into()
}

/// Wrong arguments are the tool's error, not the protocol's, so that the model sees it and can correct them.
fn parse<Arguments: DeserializeOwned>(mut arguments: JsonObject) -> Result<Arguments> {
    // Some models fill in every argument, and mean "none" by an empty one.
    arguments.retain(|_, value| value != "");
    serde_json::from_value(arguments.into()).map_err(|cause| refusal(cause.to_string()))
}

/// The schema holds only what every model's API accepts: one plain type for each argument.
fn describe<Arguments: JsonSchema>(name: &'static str, about: &'static str, effect: Effect) -> Tool {
    let settings = schemars::generate::SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut schema = std::mem::take(settings.into_generator().root_schema_for::<Arguments>().ensure_object());
    schema.retain(|key, _| ["type", "properties", "required"].contains(&key.as_str()));
    let properties = schema.entry("properties").or_insert(json!({})).as_object_mut();
    for property in properties.into_iter().flat_map(JsonObject::values_mut).filter_map(Value::as_object_mut) {
        property.retain(|key, _| ["type", "description", "enum"].contains(&key.as_str()));
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(Value::is_string);
        }
    }
    let hints = match effect {
        Effect::Reads => ToolAnnotations::new().read_only(true),
        _ => ToolAnnotations::new().destructive(effect == Effect::Overwrites),
    };
    Tool::new(name, about.trim_start(), schema).with_annotations(hints)
}
