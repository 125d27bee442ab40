//! `land` and `complete`: runs that are only for a feature whose tasks are done.

use anyhow::Result;

use super::{Report, Request, run};
use crate::catalog::{Context, Target};
use crate::ops::sync;
use crate::runner::{Observer, Options, blocked, command_for};
use crate::store::Step;
use crate::workflow::{Decision, open_tasks};

/// `land`: the one step that is left, with the user's consent.
pub fn land(context: &Context, observer: &dyn Observer, feature: Option<&str>) -> Result<Report> {
    let context =
        &Context { policy: crate::workflow::Policy { lands_new: true, ..context.policy.clone() }, ..context.clone() };
    sync::refresh(context, observer)?;
    let loaded = context.catalog()?.select_one(feature)?;
    if let Decision::Do(next) = loaded.decide(context)?
        && next.work.step != Step::Land
    {
        let (id, command) = (loaded.feature.id(), command_for("run", loaded.feature.id()));
        return Err(blocked(
            "not_ready",
            format!("{id} is not ready to land: {} comes first, as {}", next.work, next.reason),
            format!("Run `{command}`."),
        ));
    }
    let target = Target { feature: Some(loaded.feature.id().to_owned()), milestone: None };
    let options = Options { landing_asked: true, ..Options::default() };
    Ok(run(context, observer, &Request { target, single: true, max_iterations: 1, options, ..Request::default() }))
}

/// `complete`. The context's policy says to wrap up, and which of those steps to leave out.
pub fn complete(context: &Context, observer: &dyn Observer, feature: Option<&str>) -> Result<Report> {
    sync::refresh(context, observer)?;
    let feature = context.catalog()?.select_one(feature)?.feature;
    let open = open_tasks(feature.folder.layout, &feature.docs.tasks, context.policy.optional_tasks).len();
    if open > 0 || feature.tasks().is_empty() {
        let message =
            format!("{} is not built yet: {open} of its {} tasks are open", feature.id(), feature.tasks().len());
        return Err(blocked("not_ready", message, format!("Run `{}` first.", command_for("run", feature.id()))));
    }
    let target = Target { feature: Some(feature.id().to_owned()), milestone: None };
    Ok(run(context, observer, &Request { target, max_iterations: 50, ..Request::default() }))
}
