//! `watch`: one board of every worktree, safe clean-up, and stalled work set moving.
//!
//! `ops::survey` gathers facts and changes nothing, `workflow::board` rules on them, and only `fix` and
//! `dispatch` act. So `--gate` and a real pass cannot disagree about what there is to do.

mod armed;
mod dispatch;
mod fix;
mod obstacles;
mod plan;
mod row;
pub mod schedule;
mod worker;

use std::time::{Duration, Instant};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use armed::{is_watched, open_board};
pub use dispatch::{Claimed, adopt, claim};
pub use fix::Action;
pub(super) use fix::free_claim;
pub use plan::{Cap, Entry};
pub use row::{HolderState, Row};
pub use worker::work;

use self::obstacles::withhold;
use super::survey::{Detail, Survey};
use crate::catalog::Context;
use crate::error::{Code, Exit, Failure};
use crate::process::interrupt;
use crate::runner::{Observer, interrupted, sharing};
use crate::store::Timestamp;
use crate::workflow::board::{Thresholds, Verdict};

/// How long a live board goes by the forge's last answer.
const FORGE_REFRESH: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `PHASE=MINUTES,…`, on top of `speckit.stale`.
    pub stale: Option<String>,
    /// Show the rows that are `ok` too.
    pub all: bool,
    pub fix: bool,
    pub dispatch: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Board {
    pub total: usize,
    pub worktrees: Vec<Row>,
    /// What other clones hold, as of the last sync.
    pub elsewhere: Vec<Elsewhere>,
    /// What `--fix` and `--dispatch` did.
    pub actions: Vec<Action>,
    pub plan: Vec<Entry>,
    /// Fixes that the caps leave for a later pass.
    pub deferred: usize,
    /// The caps that do so.
    pub full: Vec<Cap>,
    pub forge_error: Option<Failure>,
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Elsewhere {
    pub feature: String,
    pub task: Option<String>,
    pub holder: String,
    pub since: Timestamp,
    pub live: bool,
}

/// What a pass with `--fix` and `--dispatch` would do.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Due {
    pub actions: Vec<Action>,
    pub plan: Vec<Entry>,
    pub forge_error: Option<Failure>,
    /// Another `--wait` is running, so this one did not.
    pub already_armed: bool,
}

impl Due {
    /// A line for each item.
    pub fn lines(&self) -> Vec<String> {
        let planned = self.plan.iter().map(|entry| format!("{} {}: {}", entry.fix, entry.path, entry.reason));
        self.actions.iter().map(Action::line).chain(planned).collect()
    }

    pub fn exit(&self) -> Exit {
        match self.actions.is_empty() && self.plan.is_empty() {
            false => Exit::WorkFound,
            true if self.forge_error.is_some() => Exit::Error,
            true => Exit::Success,
        }
    }
}

impl Request {
    fn thresholds(&self, context: &Context) -> Result<Thresholds> {
        let values = &context.settings.values;
        let configured = Thresholds::default().with(values.text("stale").unwrap_or_default());
        let given =
            configured.map_err(|why| values.invalid("stale", why))?.with(self.stale.as_deref().unwrap_or_default());
        given.map_err(|why| Failure::new(Code::Usage, why, "Correct --stale.").exit(Exit::Usage).into())
    }

    fn detail(&self) -> Detail {
        if self.all { Detail::All } else { Detail::Notable }
    }
}

fn board(survey: &Survey, request: &Request, mut actions: Vec<Action>) -> Result<Board> {
    let (mut plan, full) = plan::plan(survey)?;
    if request.dispatch {
        actions.extend(plan.iter_mut().map(|entry| dispatch::dispatch(survey, entry)));
    }
    let (store, clone) = (survey.context.store(), survey.context.store().clone_id());
    let foreign = survey.claims.iter().filter(|(_, claim)| claim.holder.clone != clone);
    let elsewhere = foreign.map(|(feature, claim)| Elsewhere {
        feature: feature.clone(),
        task: claim.task.as_ref().map(|task| task.id.clone()),
        holder: claim.holder.name.clone(),
        since: claim.since,
        live: store.is_live(claim),
    });
    let mut worktrees: Vec<Row> = survey.looks.iter().filter(|look| survey.shows(look)).map(Row::of).collect();
    worktrees.sort_by_key(|row| (row.verdict == Verdict::Ok && row.holder == HolderState::None, row.verdict));
    let flags = [
        ("--fix", !request.fix && !fix::due(survey).is_empty()),
        ("--dispatch", if request.dispatch { !full.is_empty() } else { !plan.is_empty() }),
    ];
    let flags: Vec<&str> = flags.into_iter().filter_map(|(flag, is_due)| is_due.then_some(flag)).collect();
    let stale = request.stale.iter().map(|stale| format!(" --stale {}", shell_words::quote(stale))).collect::<String>();
    let failed = actions.iter().filter(|action| action.error.is_some()).count();
    let hint = "Nothing was forced. Deal with the causes above, and run the command again.";
    Ok(Board {
        total: survey.looks.len(),
        worktrees,
        elsewhere: elsewhere.collect(),
        next: (!flags.is_empty()).then(|| format!("git speckit watch {}{stale}", flags.join(" "))),
        error: (failed > 0).then(|| Failure::new(Code::ActionFailed, format!("{failed} of the actions failed"), hint)),
        forge_error: survey.pulls.error.clone(),
        actions,
        plan,
        deferred: full.iter().map(|cap| cap.deferred).sum(),
        full,
    })
}

/// One pass: the board, after whatever `--fix` did and before what `--dispatch` started.
pub fn watch(context: &Context, observer: &dyn Observer, request: &Request) -> Result<Board> {
    let thresholds = request.thresholds(context)?;
    // Watchers take turns, so each decides on what the last has done and the caps hold.
    let _turn = (request.fix || request.dispatch).then(|| context.store().lock("watch")).transpose()?;
    if request.fix || request.dispatch {
        sharing::refresh(context)?;
        if let Err(error) = context.fetch_branch(&context.base) {
            observer.notice(crate::runner::Notice::Warning(format!("going by the base as last fetched: {error}")));
        }
    }
    let mut survey = withhold(Survey::take(context, &thresholds, request.detail(), None)?);
    let actions = if request.fix { fix::apply(&survey) } else { Vec::new() };
    if !actions.is_empty() {
        survey = withhold(Survey::take(context, &thresholds, request.detail(), Some(survey.pulls))?);
    }
    board(&survey, request, actions)
}

/// Shows the board again every `interval`, until interrupted.
pub fn live(
    context: &Context,
    request: &Request,
    interval: Duration,
    show: &mut dyn FnMut(&Board) -> Result<()>,
) -> Result<()> {
    interrupt::install();
    let (thresholds, _open) = (request.thresholds(context)?, open_board(context)?);
    let detail = if request.all { Detail::All } else { Detail::Active };
    let (mut pulls, mut asked) = (None, Instant::now());
    loop {
        if asked.elapsed() >= FORGE_REFRESH {
            (pulls, asked) = (None, Instant::now());
            sharing::refresh(context)?;
        }
        let survey = withhold(Survey::take(context, &thresholds, detail, pulls)?);
        let mut board = board(&survey, request, Vec::new())?;
        // A short screen cuts the last rows, and running work is what it is watched for.
        board.worktrees.sort_by_key(|row| row.holder != HolderState::Live);
        show(&board)?;
        pulls = Some(survey.pulls);
        if !interrupt::sleep(interval) {
            return Ok(());
        }
    }
}

/// Changes nothing.
pub fn gate(context: &Context, request: &Request) -> Result<Due> {
    let survey = withhold(Survey::take(context, &request.thresholds(context)?, Detail::Due, None)?);
    let actions = fix::due(&survey).iter().map(fix::Chore::action).collect();
    Ok(Due { actions, plan: plan::plan(&survey)?.0, forge_error: survey.pulls.error, already_armed: false })
}

/// Repeats the gate until it fires or `patience` is used up. An outage of the forge may pass meanwhile.
pub fn wait(context: &Context, request: &Request, interval: Duration, patience: Duration) -> Result<Due> {
    let Some(_armed) = armed::arm(context)? else { return Ok(Due { already_armed: true, ..Due::default() }) };
    let started = Instant::now();
    loop {
        let (due, left) = (gate(context, request)?, patience.saturating_sub(started.elapsed()));
        if due.exit() == Exit::WorkFound || left.is_zero() {
            return Ok(due);
        }
        if !interrupt::sleep(interval.min(left)) {
            return Err(interrupted());
        }
    }
}
