//! A run's limits and choices, recorded when it takes up a feature so that `watch` can resume it on
//! the same terms, and tell a run that was killed from one that used up what it was given.

use std::time::Instant;

use anyhow::Result;

use super::{DEFAULT_STEPS, Request};
use crate::catalog::Context;
use crate::config::{Land, Unit};
use crate::error::{Code, Failure};
use crate::runner::{Options, Session};
use crate::store::{Notification, State, Terms, Timestamp};

fn steps_taken(state: &State) -> u64 {
    state.steps_passed.saturating_add(state.steps_failed)
}

/// The request's share for this feature, after `steps_done` steps. `is_one_of_many` says that the run
/// is not complete when the feature is.
pub(super) fn record(session: &Session, request: &Request, steps_done: usize, is_one_of_many: bool) -> Result<()> {
    let (options, state) = (&session.runner.options, session.store().recorded(session.id())?.state);
    let (context, policy) = (session.context, &session.context.policy);
    // `complete` never lands, so neither may a run that follows it by itself. Other commands choose without a flag too.
    let land =
        if policy.wrap_up { Some(Land::None) } else { policy.land.filter(|how| Some(*how) != context.settings.land) };
    let land = land.map(|how| ("land".to_owned(), how.name().to_owned()));
    // A single step says nothing of how many may follow.
    let is_counted = !request.single && !request.tasks_are_free;
    let steps_left = is_counted.then(|| request.max_iterations.saturating_sub(steps_done));
    let here = || context.repo.top();
    let terms = Terms {
        flags: context.repo.config_overrides("speckit").into_iter().chain(context.flags.clone()).chain(land).collect(),
        max_cost: options.max_cost,
        deadline: options.deadline.map(|end| Timestamp::now().plus(end.saturating_duration_since(Instant::now()))),
        last_step: steps_left.map(|left| steps_taken(&state).saturating_add(left as u64)),
        jobs: request.jobs.map(|jobs| jobs.to_string()),
        yes: options.yes,
        on_complete: request
            .on_complete
            .clone()
            .filter(|_| !is_one_of_many)
            .map(|script| (script, crate::ops::shown(here()))),
        spent: None,
        lands_as_asked: policy.wrap_up || (policy.lands_new && policy.land.is_some()),
        branch: context.mark_branch(session.id(), session.worktree.branch.as_deref())?,
    };
    session.write(|transaction| transaction.set_terms(session.id(), &terms))
}

/// Notes how work on the feature ended, where no event does. `result` says whether it is finished.
pub(super) fn record_end(session: &Session, result: &Result<bool>, has_worked: bool) -> Result<()> {
    let (store, id) = (session.store(), session.id());
    let state = store.recorded(id)?.state;
    match result.as_ref().map_err(Failure::of) {
        Ok(true) if has_worked && state.progress.landed.is_none() => {
            store.notify(&Notification::new("finished", &state, "finished, and not asked to land".to_owned()));
        }
        Err(stop) if matches!(stop.code, Code::LandingNotAsked | Code::NeedsPerson) && has_worked => {
            store.notify(&Notification::new("waiting", &state, stop.message));
        }
        Err(stop) if matches!(stop.code, Code::BudgetReached | Code::TimeLimit | Code::IterationLimit) => {
            let terms = Terms { spent: Some(stop.message.clone()), ..store.terms(id)?.unwrap_or_default() };
            session.write(|transaction| transaction.set_terms(id, &terms))?;
            store.notify(&Notification::new("waiting", &state, stop.message));
        }
        _ => {}
    }
    Ok(())
}

/// The limit that leaves nothing for a resumed run, if one does.
pub fn spent(terms: &Terms, state: &State) -> Option<String> {
    let cost = state.cost.usd.unwrap_or(0.0);
    let budget =
        terms.max_cost.filter(|limit| cost >= *limit).map(|limit| format!("the budget of ${limit:.2} is reached"));
    let time = terms.deadline.filter(|end| Timestamp::now() >= *end).map(|end| format!("its time was up at {end}"));
    let steps = terms.last_step.filter(|last| steps_taken(state) >= *last).map(|_| "its steps are used up".to_owned());
    terms.spent.clone().or(budget).or(time).or(steps)
}

/// `context` with the settings that the run had from its command line.
pub fn context_for(context: &Context, terms: &Terms) -> Result<Context> {
    let flags: Vec<(&str, String)> = terms.flags.iter().map(|(key, text)| (key.as_str(), text.clone())).collect();
    let mut context = Context::in_repo(context.repo.clone(), &flags)?;
    context.policy.unit = context.policy.unit.or(terms.jobs.as_ref().map(|_| Unit::Task));
    context.policy.lands_new = terms.lands_as_asked;
    Ok(context)
}

/// The run that goes on with the same choices, and with what is left of the limits.
pub fn request(terms: &Terms, state: &State) -> Request {
    let deadline = terms.deadline.map(|end| Instant::now() + end.since(Timestamp::now()));
    let steps = terms.last_step.map_or(DEFAULT_STEPS, |last| last.saturating_sub(steps_taken(state)) as usize);
    Request {
        max_iterations: steps,
        tasks_are_free: terms.jobs.is_some() && terms.last_step.is_none(),
        jobs: terms.jobs.as_ref().and_then(|jobs| jobs.parse().ok()),
        on_complete: terms.on_complete.as_ref().map(|(script, _)| script.clone()),
        completes_in: terms.on_complete.as_ref().map(|(_, folder)| folder.into()),
        options: Options { max_cost: terms.max_cost, deadline, yes: terms.yes, ..Options::default() },
        ..Request::default()
    }
}
