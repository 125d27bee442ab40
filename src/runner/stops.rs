//! What a decision to wait means for a command that was to act: a code, and what the user can do.

use anyhow::Result;

use super::intake::{plan_path, reply_command};
use super::{Outcome, Runner, blocked, command_for};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::workflow::Wait;
use crate::workflow::intake::{Ask, is_escalated};

impl Runner<'_> {
    pub fn stop_for(&self, loaded: &Loaded, wait: Wait, reason: String) -> Result<Outcome> {
        let (feature, policy) = (&loaded.feature, &self.context.policy);
        if wait == Wait::Unblock && is_escalated(feature, policy) {
            return Err(review_failed(loaded, reason));
        }
        if let Some(ask) = Ask::of(feature, wait) {
            return Err(unanswered(loaded, &ask));
        }
        let command = |verb| command_for(verb, loaded.feature.id());
        let (code, hint) = match wait {
            Wait::Landing => return Ok(Outcome::Finished { reason }),
            Wait::Unblock => (
                Code::Blocked,
                format!(
                    "When that is dealt with, run `{}`. With `-m ANSWER` the agent gets your answer.",
                    command("unblock")
                ),
            ),
            Wait::Dependency => (
                Code::DependencyUnfinished,
                format!("Run `{}` first.", command_for("run", &loaded.feature.waits_for[0])),
            ),
            Wait::Person => (
                Code::NeedsPerson,
                format!("Tick them in {}, then run `{}`.", loaded.tasks_path().display(), command("run")),
            ),
            Wait::TaskFile => (
                Code::BadTaskFile,
                format!(
                    "Correct {}, or delete it to have the tasks written anew. `{}` lists the lines.",
                    loaded.tasks_path().display(),
                    command("tasks")
                ),
            ),
            Wait::Detail | Wait::Answers | Wait::Route | Wait::Approach => {
                (Code::NeedsAnswer, format!("Run `{}`.", command("answer")))
            }
            Wait::Approval if policy.waits_for_discoveries() && !feature.state.progress.discoveries.is_empty() => (
                Code::NeedsApproval,
                format!("`{} ID` adds one, and `{} --dismiss ID` drops it.", command("approve"), command("discover")),
            ),
            Wait::Approval => (Code::NeedsApproval, format!("Look at the change, then run `{}`.", command("approve"))),
        };
        Err(blocked(code, reason, hint))
    }
}

fn review_failed(loaded: &Loaded, reason: String) -> anyhow::Error {
    let command = |verb| command_for(verb, loaded.feature.id());
    let place = loaded.place.worktree.as_ref().map(|it| format!(" in {}", it.path.display())).unwrap_or_default();
    let hint = format!(
        "You can\n  let it try again:  {}, then run it\n  fix it yourself:   commit{place}, then {}\n  take it as it is:  {}\n  discard it:        {}",
        command("unblock"),
        command("run"),
        command("approve"),
        command("clear")
    );
    blocked(Code::ReviewFailed, reason, hint)
}

/// The stop at a question that was left open.
pub fn unanswered(loaded: &Loaded, ask: &Ask) -> anyhow::Error {
    let command = |verb| command_for(verb, loaded.feature.id());
    let reply = reply_command(loaded.feature.id(), ask.wait);
    if ask.wait == Wait::Approval {
        let edit = plan_path(loaded).map(|path| format!(", or edit {} first", path.display())).unwrap_or_default();
        let hint = format!("Run `{reply}`{edit}. `{} TEXT` asks for changes.", command("answer"));
        return blocked(Code::NeedsApproval, ask.headline(), hint);
    }
    let hint = format!("Run `{reply}`. `{} --yes` takes each recommendation.", command("run"));
    blocked(Code::NeedsAnswer, ask.headline(), hint)
}

/// The command that lets a blocked task go on, with a placeholder for the answer that its agent is to get.
pub fn answer_command(feature: &str, task: &str) -> String {
    format!("{} -m ANSWER", command_for("unblock", feature) + " " + &shell_words::quote(task))
}
