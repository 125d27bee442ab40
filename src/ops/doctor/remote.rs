//! The remote, its forge, and what has not passed between there and here. Each is an error only
//! where the settings make work depend on it.

use std::time::Duration;

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::Context;
use crate::config::Land;
use crate::error::{Code, Failure};
use crate::runner::sharing;
use crate::store::NUMBERS;

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn answers(context: &Context, exam: &mut Exam) -> Result<()> {
    let is_needed = crate::ops::sync::is_on(context)? || matches!(context.settings.land, Some(Land::Pr | Land::Push));
    if context.remote.is_none() && !is_needed {
        exam.ok("none");
        return Ok(());
    }
    let remote = sharing::remote_named(context, None)?;
    match (!exam.request.offline).then(|| context.repo.ask_remote(&remote.name, remote.timeout.min(PATIENCE))) {
        None => exam.ok(format!("{}, not asked", remote.name)),
        Some(Ok(())) => exam.ok(format!("{} answers", remote.name)),
        Some(Err(error)) => exam.add(if is_needed { Level::Error } else { Level::Warning }, Failure::of(&error)),
    }
    Ok(())
}

pub(super) fn forge(context: &Context, exam: &mut Exam) -> Result<()> {
    let land = context.settings.land;
    match crate::runner::forge(context)? {
        None if land == Some(Land::Pr) => crate::fail!(
            NoForge,
            "speckit.land is pr, but the remote is not on GitHub or GitLab",
            "Name its kind with `git config speckit.forge github` or `gitlab`, or land another way."
        ),
        None => exam.ok("none"),
        Some(forge) if exam.request.offline || land.is_some_and(|land| land != Land::Pr) => {
            exam.ok(format!("{}, not asked", forge.name()));
        }
        Some(forge) => match forge.preflight() {
            Ok(()) => exam.ok(format!("{}, logged in", forge.name())),
            Err(error) => exam.add(if land.is_some() { Level::Error } else { Level::Warning }, Failure::of(&error)),
        },
    }
    Ok(())
}

pub(super) fn sync(context: &Context, exam: &mut Exam) -> Result<()> {
    let Some(remote) = sharing::remote(context)? else {
        exam.ok("off");
        return Ok(());
    };
    let store = context.store();
    store.set_aside(&remote)?.into_iter().for_each(|problem| exam.add(Level::Error, problem));
    let unsynced: Vec<String> = store.unsynced(&remote)?.into_iter().filter(|name| name != NUMBERS).collect();
    if !unsynced.is_empty() {
        let message = format!("{} does not have the latest of {}", remote.name, unsynced.join(", "));
        exam.add(Level::Warning, Failure::new(Code::Unsynced, message, "Run `git speckit sync`."));
    }
    exam.ok_unless_found(format!("{} has all that is recorded here", remote.name));
    Ok(())
}
