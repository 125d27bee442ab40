//! A run's limits and choices, recorded when it takes up a feature so that `watch` can resume it on
//! the same terms, and tell a run that was killed from one that used up what it was given.

use std::time::Instant;

use anyhow::Result;

use crate::catalog::Context;
use crate::error::Failure;
use crate::runner::{Options, Session};
use crate::store::{Notification, State, Terms, Timestamp};

/// How many steps a resumed run may take when the first had no such limit, as with `step`.
const DEFAULT_STEPS: usize = 50;

fn steps_taken(state: &State) -> u64 {
    state.steps_passed.saturating_add(state.steps_failed)
}

/// `steps_left` is none for a single step, which says nothing of how many may follow.
pub(super) fn record(session: &Session, steps_left: Option<usize>) -> Result<()> {
    let (options, state) = (&session.runner.options, session.store().recorded(session.id())?.state);
    // `complete` never lands, so neither may a run that follows it by itself.
    let no_landing = session.context.policy.wrap_up.then(|| ("land".to_owned(), "none".to_owned()));
    let terms = Terms {
        flags: session.context.flags.iter().cloned().chain(no_landing).collect(),
        max_cost: options.max_cost,
        deadline: options.deadline.map(|end| Timestamp::now().plus(end.saturating_duration_since(Instant::now()))),
        last_step: steps_left.map(|left| steps_taken(&state).saturating_add(left as u64)),
        spent: None,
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
        Err(stop) if matches!(stop.code, "landing_not_asked" | "needs_person") && has_worked => {
            store.notify(&Notification::new("waiting", &state, stop.message));
        }
        Err(stop) if matches!(stop.code, "budget_reached" | "time_limit" | "iteration_limit") => {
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
    Context::in_repo(context.repo.clone(), &flags)
}

/// What is left of the limits, as a run's options and its number of steps.
pub fn limits(terms: &Terms, state: &State) -> (Options, usize) {
    let deadline = terms.deadline.map(|end| Instant::now() + end.since(Timestamp::now()));
    let steps = terms.last_step.map_or(DEFAULT_STEPS, |last| last.saturating_sub(steps_taken(state)) as usize);
    (Options { max_cost: terms.max_cost, deadline, ..Options::default() }, steps)
}
