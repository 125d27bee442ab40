//! Runs of one feature that a command starts for a purpose of its own: `land`, `complete`, and going
//! on after `answer` or `approve`. Each adjusts the policy, and then is an ordinary run.

use anyhow::Result;

use super::{DEFAULT_STEPS, Report, Request, run};
use crate::catalog::{Context, Stranded, Target};
use crate::config::Land;
use crate::error::Code;
use crate::ops::{Acknowledgement, intake, sync};
use crate::runner::{Notice, Observer, Options, blocked, command_for};
use crate::store::{Happened, Step};
use crate::workflow::{Decision, open_tasks};

fn only(feature: &str) -> Target {
    Target { feature: Some(feature.to_owned()), milestone: None }
}

/// `land`: the one step that is left, with the user's consent.
pub fn land(mut context: Context, observer: &dyn Observer, feature: Option<&str>) -> Result<Report> {
    // `none` keeps runs from landing, and this is the user asking for it.
    context.policy.land.take_if(|how| *how == Land::None);
    context.policy.lands_new = true;
    sync::refresh(&context, observer)?;
    let mut loaded = context.catalog()?.select_one(feature)?;
    // Another clone's landing may only need fetching.
    if let Some(Stranded { lands_after: Some(Happened::LandingDropped { .. }), .. }) = loaded.stranded(&context)? {
        context.fetch_branch(&context.base)?;
        loaded = context.catalog()?.load(&loaded.feature.folder)?;
    }
    match loaded.stranded(&context)? {
        Some(Stranded { lands_after: Some(event), .. }) if feature.is_some() => {
            context.store().write(|transaction| transaction.append(loaded.feature.id(), event))?;
            loaded = context.catalog()?.load(&loaded.feature.folder)?;
        }
        Some(Stranded { reason, command, .. }) => {
            let hint = format!("Run `{command}` on {}.", context.base);
            return Err(blocked(Code::UnlandedWork, format!("{}: {reason}", loaded.feature.id()), hint));
        }
        None => {}
    }
    let id = loaded.feature.id();
    if let Decision::Do(next) = loaded.decide(&context)?
        && next.work.step != Step::Land
    {
        let message = format!("{id} is not ready to land: {} comes first, as {}", next.work, next.reason);
        return Err(blocked(Code::NotReady, message, format!("Run `{}`.", command_for("run", id))));
    }
    let options = Options { landing_asked: true, ..Options::default() };
    let request = Request { target: only(id), single: true, max_iterations: 1, options, ..Request::default() };
    Ok(run(&context, observer, &request))
}

/// `complete`: the steps that wrap a feature up, but for the `skipped` ones.
pub fn complete(
    mut context: Context,
    observer: &dyn Observer,
    feature: Option<&str>,
    skipped: &[Step],
) -> Result<Report> {
    context.policy.skip.extend(skipped);
    context.policy.wrap_up = true;
    sync::refresh(&context, observer)?;
    let feature = context.catalog()?.select_one(feature)?.feature;
    let (id, all) = (feature.id(), feature.tasks().len());
    let open = open_tasks(feature.folder.layout, &feature.docs.tasks, context.policy.optional_tasks).len();
    if open > 0 || all == 0 {
        let message = format!("{id} is not built yet: {open} of its {all} tasks are open");
        return Err(blocked(Code::NotReady, message, format!("Run `{}` first.", command_for("run", id))));
    }
    Ok(run(&context, observer, &Request { target: only(id), max_iterations: DEFAULT_STEPS, ..Request::default() }))
}

/// Runs the feature on from the reply that was just `recorded`.
pub fn go_on(
    mut context: Context,
    observer: &dyn Observer,
    recorded: Acknowledgement,
    request: Request,
) -> Result<Report> {
    // A reply is no request to land. `new --land` is, and its feature remembers that.
    if !intake::is_from_idea(&context, &recorded.feature)? {
        context.policy.land = Some(Land::None);
    }
    observer.notice(Notice::Note(format!("{}: {}", recorded.feature, recorded.message)));
    Ok(run(&context, observer, &Request { target: only(&recorded.feature), ..request }))
}
