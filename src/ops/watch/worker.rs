//! `watch work`: the run that carries out a claimed fix in its worktree, and then goes on as the run
//! that stalled would have, on that run's terms.

use anyhow::Result;

use crate::catalog::Context;
use crate::ops::run::{self, Report, Request, terms};
use crate::ops::survey::folder_or_branch;
use crate::ops::{handoff, here};
use crate::runner::{Held, Observer, Runner, Session, workspace};
use crate::store::Fix;

/// `claim` names the claim that a watcher took for this process. Without it, that of the worktree's
/// latest repair is taken up, or else a new one.
pub fn work(context: &Context, observer: &dyn Observer, claim: Option<&str>) -> Result<Report> {
    let catalog = context.catalog()?;
    let worktree = here(&catalog)?;
    let (store, folder) = (context.store(), catalog.find(&folder_or_branch(&catalog, worktree)?.id)?);
    let (state, terms) = (store.recorded(&folder.id)?.state, store.terms(&folder.id)?.unwrap_or_default());
    let context = &terms::context_for(context, &terms)?;
    let is_open = |id: &str| store.claims_of(worktree).is_ok_and(|own| own.iter().any(|(_, held)| held.id == id));
    let repair =
        state.watched.repair.as_ref().filter(|it| claim.map_or_else(|| is_open(&it.claim), |id| id == it.claim));
    let held = match claim.or(repair.map(|repair| repair.claim.as_str())) {
        Some(id) => Held::take_up(context, &folder.id, id)?,
        None => Held::acquire(context, &folder.id, None, None)?,
    };
    let fix = repair.map_or(Fix::Resume, |repair| repair.fix);
    let request = Request { single: fix == Fix::Merge, ..terms::request(&terms, &state) };
    let runner = Runner::new(context, observer, request.options.clone());
    let session = Session::within(&runner, &folder, worktree.clone(), held);

    let report = run::resume(&session, &request, || {
        runner.catch_up(&folder.id)?;
        workspace::prepare(&runner, &folder, &session.held.claim.id)?;
        let recovered = session.recover()?;
        Ok(session.repair(fix)?.or(recovered))
    });
    let is_followed_up = matches!(fix, Fix::Tail | Fix::Merge) || claim.is_none() || report.stop.is_none();
    if is_followed_up && let Err(error) = handoff::finish(&session, &report.envelope) {
        runner.warn(format!("the hand-off's finish comment was not posted: {error:#}"));
    }
    Ok(report)
}
