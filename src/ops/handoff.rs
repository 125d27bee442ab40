//! `handoff`: an agent notes where its work stands and ends, in place of waiting for a QA run.
//!
//! The note is an event and also a comment on the pull request, from which a clone that lacks the
//! event restores it. Only someone with write access is believed, and what they wrote stays data.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::run::Envelope;
use super::survey::folder_or_branch;
use super::{here, hold};
use crate::catalog::Context;
use crate::fail;
use crate::files::Disk;
use crate::forge::{Comment, Forge, Pull, PullState};
use crate::git::Worktree;
use crate::runner::{Observer, Session, forge, redactor};
use crate::spec::layout::Folder;
use crate::store::{Handoff, Happened, PullRef, Terms, Transaction};

const OPENING: &str = "<!-- speckit: handoff -->";
const CLOSING: &str = "<!-- speckit: handoff finished -->";
const NOTE_CHARACTERS: usize = 4000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub feature: String,
    pub url: String,
    #[serde(flatten)]
    pub handoff: Handoff,
    pub next: String,
}

fn open_pull(context: &Context, worktree: &Worktree) -> Result<Option<(Forge, Pull)>> {
    let Some((forge, branch)) = forge(context)?.zip(worktree.branch.as_ref()) else { return Ok(None) };
    Ok(forge.find(branch)?.filter(|pull| pull.state == PullState::Open).map(|pull| (forge, pull)))
}

/// Records, for this clone too, that the tool has a part in the worktree's work and its pull request.
pub(super) fn take_part(
    context: &Context,
    transaction: &mut Transaction,
    folder: &Folder,
    worktree: &Worktree,
    pull: Option<PullRef>,
) -> Result<()> {
    let state = transaction.recorded(&folder.id)?.state;
    let terms = transaction.store.terms(&folder.id)?;
    let is_reused = context.is_branch_reused(terms.as_ref())?;
    // A branch's name can be used again after its work has landed, or was given up.
    let reopened = folder.is_bare_branch() && (state.progress.landed.is_some() || is_reused);
    if let Some(branch) = worktree.branch.clone().filter(|_| reopened || state.branch != worktree.branch) {
        let path = folder.path.clone();
        transaction.append(
            &folder.id,
            Happened::Started { path, branch, description: None, milestone: None, reopened, base: None },
        )?;
    }
    if let Some(pull) = pull.filter(|pull| state.progress.pull.as_ref() != Some(pull)) {
        transaction.append(&folder.id, Happened::PullOpened(pull))?;
    }
    let branch = context.mark_branch(&folder.id, worktree.branch.as_deref())?;
    transaction.set_terms(&folder.id, &Terms { branch, ..terms.filter(|_| !is_reused).unwrap_or_default() })
}

pub fn handoff(context: &Context, observer: &dyn Observer, run: Option<u64>, note: Option<&str>) -> Result<Report> {
    let catalog = context.catalog()?;
    let worktree = here(&catalog)?;
    let folder = folder_or_branch(&catalog, worktree)?;
    let Some((forge, pull)) = open_pull(context, worktree)? else {
        fail!(NoPullRequest, "this branch has no open pull request", "Push it and open one, then hand off.");
    };
    let (known, tip) = (PullRef::try_from(&pull)?, context.repo.checkout(worktree).head_commit()?);
    if !context.repo.has_object(known.head.0) || !context.repo.is_ancestor(tip, known.head.0)? {
        let message = format!("#{} is at {}, which is not this worktree's commit", pull.number, known.head.short());
        fail!(NotPushed, message, "Pull or push the branch, then hand off.");
    }
    let latest = match context.settings.values.text("qaWorkflow").filter(|_| run.is_none()) {
        Some(workflow) => forge.run_on(workflow, &pull.branch, &pull.head)?,
        None => None,
    };
    let note = note
        .map(|note| redactor(&Disk(worktree.path.clone())).apply(note.trim()).chars().take(NOTE_CHARACTERS).collect());
    let handoff = Handoff { pull: pull.number, head: known.head, run: run.or(latest.map(|run| run.id)), note };
    // One line of JSON cannot close its fence, so the note is no markup and mentions nobody.
    let (short, json) = (known.head.short(), serde_json::to_string(&handoff)?);
    let words = format!("Handed off at {short}. `git speckit watch` takes this up when its QA run has ended.");
    forge.comment(pull.number, &format!("{OPENING}\n{words}\n\n```json\n{json}\n```\n"))?;
    context.store().write(|transaction| {
        take_part(context, transaction, &folder, worktree, Some(known))?;
        transaction.append(&folder.id, Happened::HandedOff(handoff.clone()))
    })?;
    for (_, claim) in context.store().claims_of(worktree)?.into_iter().filter(|(id, _)| *id == folder.id) {
        hold::give_up(context, observer, &folder.id, claim)?;
    }
    Ok(Report { feature: folder.id, url: pull.url, handoff, next: "git speckit watch --dispatch".to_owned() })
}

/// The last hand-off among these comments, unless a later one says that it was followed up.
fn unfinished(comments: &[Comment]) -> Option<Handoff> {
    let is_ours = |comment: &&Comment| [OPENING, CLOSING].iter().any(|mark| comment.body.starts_with(mark));
    let body = comments.iter().filter(|comment| comment.trusted).rfind(is_ours)?.body.strip_prefix(OPENING)?;
    let handoff: Handoff = body.lines().find_map(|line| serde_json::from_str(line).ok())?;
    Some(Handoff { note: handoff.note.map(|note| note.chars().take(NOTE_CHARACTERS).collect()), ..handoff })
}

/// Takes the hand-off from the pull request's comments, if the state has none.
pub(super) fn restore(context: &Context, worktree: &Worktree) -> Result<()> {
    let folder = folder_or_branch(&context.catalog()?, worktree)?;
    if context.store().recorded(&folder.id)?.state.watched.handoff.is_some() {
        return Ok(());
    }
    let Some((forge, pull)) = open_pull(context, worktree)? else { return Ok(()) };
    let Some(handoff) = unfinished(&forge.comments(pull.number)?).filter(|it| it.pull == pull.number) else {
        return Ok(());
    };
    context.store().write(|transaction| {
        take_part(context, transaction, &folder, worktree, Some(PullRef::try_from(&pull)?))?;
        transaction.append(&folder.id, Happened::HandedOff(handoff)).map(drop)
    })
}

/// Ends the feature's hand-off, if it has one, and says on the pull request how it went.
pub(super) fn finish(session: &Session, envelope: &Envelope) -> Result<()> {
    let Some(handoff) = session.store().recorded(session.id())?.state.watched.handoff else { return Ok(()) };
    session.record(Happened::HandoffEnded)?;
    // The other lines can name folders on this machine.
    let [status, ..] = envelope.lines();
    let status = session.redactor().apply(&status).replace(&*session.worktree.path.to_string_lossy(), ".");
    let body = format!("{CLOSING}\nThe hand-off at {} was followed up.\n\n```\n{status}\n```\n", handoff.head.short());
    forge(session.context)?.map_or(Ok(()), |forge| forge.comment(handoff.pull, &body))
}
