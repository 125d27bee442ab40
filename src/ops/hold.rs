//! `next --claim`, `claim`, `done` and `release`: the step transaction in two halves, for an agent
//! that drives itself.

use anyhow::Result;
use serde::Serialize;

use super::{Acknowledgement, find_task, here, next, shown};
use crate::catalog::{Catalog, Context, Loaded, Selection, Target};
use crate::error::{Exit, Failure};
use crate::fail;
use crate::git::Worktree;
use crate::runner::transaction::{Answer, Open, Refusal, Verdict};
use crate::runner::{Held, Observer, Options, Runner, Session, blocked, command_for, prompt};
use crate::spec::layout::Folder;
use crate::store::{Cause, Claim, GateResult, Happened, Id, SavedKind, Step, Timestamp};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Decision, decide_task, obstacle, task_ref};

/// The name in the records for an agent that the tool did not start.
const SELF_DRIVEN: &str = "self-driven";

const CLOSING: &str = "When you have finished, run `git speckit done` in the worktree. It runs the gates and commits. \
                       If it refuses, fix what it names and run it again. Pass the JSON of your reply, if any, with `--reply`.";

#[derive(Debug, Serialize)]
pub struct Claimed {
    pub feature: String,
    pub task: Option<String>,
    pub claim: String,
    pub fence: u64,
    pub expires: Timestamp,
    pub worktree: String,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct Done {
    pub feature: String,
    pub step: Step,
    pub tasks: Vec<String>,
    pub commit: Id,
    pub verified: bool,
    pub gates: Vec<GateResult>,
    pub summary: String,
    pub next: String,
}

/// Picks the first work that nobody holds, claims it and begins its step.
pub fn next_claim(
    context: &Context,
    observer: &dyn Observer,
    target: &Target,
    options: Options,
) -> Result<next::Report> {
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, options));
    let folders = match catalog.select(target)? {
        // The worktree's own feature may be finished, and then any other will do.
        Selection::One(folder) if target.feature.is_some() => vec![folder],
        Selection::One(folder) => [folder.clone()].into_iter().chain(others(&catalog, &folder)?).collect(),
        Selection::Milestone(_, folders) | Selection::Several(folders) => folders,
        Selection::NothingLeft => return Ok(next::Report::nothing_left(!catalog.folders()?.is_empty())),
    };
    let mut first = None;
    for folder in &folders {
        match claim_next_of(&runner, &catalog.load(folder)?) {
            Ok(report) if report.step.is_some() => return Ok(report),
            Err(error) if !matches!(Failure::of(&error).exit, Exit::Held | Exit::Blocked) => return Err(error),
            Err(error) if !matches!(first, Some(Err(_))) => first = Some(Err(error)),
            other => first = first.or(Some(other)),
        }
    }
    first.unwrap_or_else(|| Ok(next::Report::nothing_left(true)))
}

/// The other features that may be handed out, unless this worktree holds a claim already.
fn others(catalog: &Catalog, chosen: &Folder) -> Result<Vec<Folder>> {
    let store = catalog.context.store();
    let holds_one =
        catalog.here().map(|here| store.claims_of(here)).transpose()?.is_some_and(|claims| !claims.is_empty());
    let is_free = store.live_claims(&chosen.id)?.is_empty() && obstacle(&catalog.load_alone(chosen)?.feature).is_none();
    Ok(if holds_one || is_free {
        Vec::new()
    } else {
        catalog.folders()?.iter().filter(|folder| folder.id != chosen.id).cloned().collect()
    })
}

fn claim_next_of(runner: &Runner, loaded: &Loaded) -> Result<next::Report> {
    let context = runner.context;
    let unclaimed = |loaded: &Loaded, decision: Decision| match decision {
        Decision::Wait(wait, reason) => runner
            .stop_for(loaded, wait, reason.clone())
            .map(|_| next::Report::of(loaded, &Decision::Wait(wait, reason))),
        decision => Ok(next::Report::of(loaded, &decision)),
    };
    if let Some(decision) = obstacle(&loaded.feature) {
        return unclaimed(loaded, decision);
    }
    let session = Session::open(runner, &loaded.feature.folder)?;
    session.recover()?;
    let loaded = session.load_with_inputs()?;
    let next = match loaded.decide(context)? {
        Decision::Do(next) if profile(next.work.step).writes != Writes::ByTool => next,
        decision => return unclaimed(&loaded, decision),
    };
    session.begin(&loaded, &next, SELF_DRIVEN, None)?;
    session.hand_over()?;
    let mut built = prompt::build(context, &loaded, &next, &session.disk(), &[])?;
    built.instructions += &format!("\n{CLOSING}");
    Ok(next::Report {
        claim: Some(session.held.claim.id.clone()),
        worktree: Some(shown(&session.worktree.path)),
        prompt: Some(built.plain(&session.disk())),
        command: Some(format!("git -C {} speckit done", shell_words::quote(&shown(&session.worktree.path)))),
        ..next::Report::of(&loaded, &Decision::Do(next))
    })
}

/// Claims a feature or one of its tasks for this worktree.
pub fn claim(context: &Context, observer: &dyn Observer, feature: &str, task: Option<&str>) -> Result<Claimed> {
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let (worktree, loaded) = (here(&catalog)?, catalog.load_id(feature)?);
    let (feature, task) = (&loaded.feature, task.map(|task| find_task(&loaded.feature, task)).transpose()?);
    if feature.merged || task.is_some_and(|(_, task)| feature.docs.tasks.is_complete(task)) {
        fail!(
            "already_done",
            format!("{} is done", task.map_or(feature.id(), |(_, task)| &task.id)),
            "`git speckit tasks --ready` lists what can be claimed."
        );
    }
    let decision = task.map_or_else(|| loaded.decide(context), |(index, _)| Ok(decide_task(feature, index)))?;
    if let Decision::Wait(wait, reason) = &decision {
        runner.stop_for(&loaded, *wait, reason.clone())?;
    }
    let held = Held::acquire(context, feature.id(), task.map(|(_, task)| task_ref(task)), Some(worktree))?;
    let (claim, session) = (held.claim.clone(), Session::within(&runner, &feature.folder, worktree.clone(), held));
    let can_finish_here = can_finish_in(context, &loaded, worktree)
        && Open::find(context, worktree)?.is_none_or(|open| open.attempt.feature == feature.id());
    let mut next = command_for("release", feature.id());
    if let Decision::Do(work) = decision
        && can_finish_here
        && profile(work.work.step).writes != Writes::ByTool
    {
        let is_others = |open: Open| {
            context
                .store()
                .live_claims(feature.id())
                .is_ok_and(|live| live.iter().any(|it| it.id == open.attempt.claim))
        };
        if !Open::find(context, worktree)?.is_some_and(is_others) {
            if let Err(error) = session.recover().and_then(|_| session.begin(&loaded, &work, SELF_DRIVEN, None)) {
                session.held.release()?;
                return Err(error);
            }
            next = "git speckit done".to_owned();
        }
    }
    let task = claim.task.map(|task| task.id);
    Ok(Claimed {
        feature: feature.id().to_owned(),
        task,
        claim: claim.id,
        fence: claim.fence,
        expires: claim.expires,
        worktree: shown(&worktree.path),
        next,
    })
}

/// Whether work in this worktree would be on the feature's branch.
fn can_finish_in(context: &Context, loaded: &Loaded, worktree: &Worktree) -> bool {
    let own = loaded.place.branch.as_ref().map(|(name, _)| name);
    let has_folder = worktree.path.join(&loaded.feature.folder.path).is_dir();
    worktree
        .branch
        .as_ref()
        .is_some_and(|branch| *branch != context.base && own.map_or(has_folder, |own| own == branch))
}

/// The claim that `done` or `release` is about, with its feature.
fn find_claim(
    catalog: &Catalog,
    id: Option<&str>,
    feature: Option<&str>,
    task: Option<&str>,
) -> Result<Option<(String, Claim)>> {
    let store = catalog.context.store();
    let feature = feature.map(|wanted| catalog.find(wanted)).transpose()?;
    let mut claims = store.claims_of(here(catalog)?)?;
    if let Some(id) = id {
        let records = if claims.iter().any(|(_, claim)| claim.id == id) { Vec::new() } else { store.all_claims()? };
        claims.extend(
            records
                .into_iter()
                .flat_map(|record| record.claims.into_iter().map(move |claim| (record.feature.clone(), claim))),
        );
        claims.retain(|(_, claim)| claim.id == id);
    }
    claims.retain(|(held, _)| feature.as_ref().is_none_or(|folder| folder.id == *held));
    claims.retain(|(_, claim)| {
        task.is_none_or(|task| {
            claim.task.as_ref().is_some_and(|held| held.id.eq_ignore_ascii_case(task.split('#').next().unwrap_or(task)))
        })
    });
    if claims.len() > 1 {
        let listed: Vec<String> = claims.iter().map(|(feature, claim)| format!("{} ({feature})", claim.id)).collect();
        fail!(
            "ambiguous_claim",
            format!("this worktree holds several claims: {}", listed.join(", ")),
            "Name one with --claim ID."
        );
    }
    Ok(claims.pop())
}

/// The worktree that a claim belongs to.
fn worktree_of<'a>(catalog: &'a Catalog, feature: &str, claim: &Claim) -> Result<&'a Worktree> {
    let is_local = claim.holder.clone == catalog.context.store().clone_id();
    let own = catalog.worktrees.iter().find(|worktree| is_local && Some(worktree.id()) == claim.holder.worktree);
    own.ok_or_else(|| claim.refusal(feature).into())
}

fn superseded(message: String) -> anyhow::Error {
    Failure::new("claim_superseded", message, "Ask for work again with `git speckit next --claim`.")
        .exit(Exit::Held)
        .into()
}

/// Refuses a `done` whose claim is gone, and keeps its work in a ref.
fn refuse_late(catalog: &Catalog, id: Option<&str>) -> Result<anyhow::Error> {
    let (context, worktree) = (catalog.context, here(catalog)?);
    let open = Open::find(context, worktree)?;
    if let Some(open) = open.as_ref().filter(|_| id.is_none())
        && let Some(claim) =
            context.store().live_claims(&open.attempt.feature)?.iter().find(|claim| claim.id == open.attempt.claim)
    {
        return Ok(claim.refusal(&open.attempt.feature).into());
    }
    if open.is_none() && id.is_none() {
        return Ok(Failure::new(
            "no_claim",
            "this worktree holds no claim",
            "Get work with `git speckit next --claim`, and run `done` in the worktree that it names.",
        )
        .into());
    }
    let now = context.repo.checkout(worktree).snapshot(context.scope(None), None)?;
    let saved = context.store().write(|transaction| {
        transaction.save(SavedKind::Attempt, "work under a superseded claim", worktree, &now, None, &[])
    })?;
    Ok(superseded(format!(
        "the claim was released or taken over, so this result is not accepted; the work is in {}",
        saved.ref_name()
    )))
}

/// The second half of the step. `reply` is what the agent would have replied.
pub fn done(context: &Context, observer: &dyn Observer, id: Option<&str>, reply: &str) -> Result<Done> {
    crate::process::interrupt::install();
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let open_here = Open::find(context, here(&catalog)?)?.map(|open| open.attempt.claim);
    let Some((feature, claim)) = find_claim(&catalog, id.or(open_here.as_deref()), None, None)? else {
        return Err(refuse_late(&catalog, id)?);
    };
    let worktree = worktree_of(&catalog, &feature, &claim)?;
    let session =
        Session::within(&runner, &catalog.find(&feature)?, worktree.clone(), Held::resume(context, &feature, claim)?);
    let Some(mut open) = Open::find(context, worktree)?.filter(|open| open.attempt.claim == session.held.claim.id)
    else {
        fail!(
            "no_step",
            format!("the claim on {feature} has no step in this worktree, which is not on the feature's branch"),
            format!("Release it, and run `{} --claim` for a worktree to work in.", command_for("next", &feature))
        );
    };
    if let Some(Decision::Wait(wait, reason)) = obstacle(&session.load()?.feature) {
        runner.stop_for(&session.load()?, wait, reason)?;
    }
    let feature = session.feature_at_start(&open)?;
    session.write(|transaction| {
        let expires = Timestamp::now().plus(context.settings.lease);
        transaction.amend_claim(feature.id(), &open.attempt.claim, |claim| claim.expires = expires)?;
        if let Some(branch) = worktree.branch.clone().filter(|_| feature.state.branch.is_none()) {
            transaction.append(
                feature.id(),
                Happened::Started {
                    path: feature.folder.path.clone(),
                    branch,
                    description: None,
                    milestone: None,
                    reopened: false,
                },
            )?;
        }
        Ok(())
    })?;
    let answer = session.read_reply(&feature, &open, reply.to_owned());
    let passed = match session.finish(&mut open, &feature, &answer)? {
        Verdict::Passed(passed) => passed,
        Verdict::Refused(refusal) => {
            let message = format!("{} did not pass: {}\n{}", open.attempt.work, refusal.reason, refusal.output);
            return Err(blocked(
                "not_done",
                message.trim_end(),
                "Fix that and run `git speckit done` again. The claim is still yours.",
            ));
        }
    };
    session.held.release()?;
    Ok(Done {
        feature: feature.id().to_owned(),
        step: passed.work.step,
        tasks: passed.work.task_ids(),
        summary: passed.describe(),
        commit: passed.commit,
        verified: passed.verified,
        gates: passed.gates,
        next: "git speckit next --claim".to_owned(),
    })
}

pub fn release(
    context: &Context,
    observer: &dyn Observer,
    id: Option<&str>,
    feature: Option<&str>,
    task: Option<&str>,
) -> Result<Acknowledgement> {
    let catalog = context.catalog()?;
    let Some((feature, claim)) = find_claim(&catalog, id, feature, task)? else {
        if let Some(id) = id {
            return Err(superseded(format!("claim {id} was released or taken over")));
        }
        let loaded = catalog.select_one(feature)?;
        let key = task.map(|task| find_task(&loaded.feature, task)).transpose()?.map(|(_, task)| task.key.as_str());
        let feature = loaded.feature.id();
        return match context.store().live_claims(feature)?.iter().find(|claim| claim.excludes(key)) {
            Some(claim) => Err(claim.refusal(feature).into()),
            None => Ok(Acknowledgement {
                feature: feature.to_owned(),
                message: "it was not claimed".to_owned(),
                next: None,
            }),
        };
    };
    give_up(context, observer, &feature, claim)?;
    Ok(Acknowledgement { feature, message: "released".to_owned(), next: Some("git speckit next --claim".to_owned()) })
}

/// Ends a worktree's claim. Unfinished work stays for the next holder, without its ticks.
pub(super) fn give_up(context: &Context, observer: &dyn Observer, feature: &str, claim: Claim) -> Result<()> {
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let is_abandoned = claim.holder.worktree.is_some() && claim.holder.clone == context.store().clone_id();
    let worktree = match worktree_of(&catalog, feature, &claim) {
        Ok(worktree) => worktree,
        Err(_) if is_abandoned => return Held::resume(context, feature, claim)?.release(),
        Err(held) => return Err(held),
    };
    let session =
        Session::within(&runner, &catalog.find(feature)?, worktree.clone(), Held::resume(context, feature, claim)?);
    if let Some(open) = Open::find(context, worktree)?.filter(|open| open.attempt.claim == session.held.claim.id) {
        session.set_back(&open, Refusal::new(Cause::Outside, "it was released"), &Answer::default(), true)?;
    }
    session.held.release()
}
