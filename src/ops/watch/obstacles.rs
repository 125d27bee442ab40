//! What keeps a fix that the verdict calls for from being carried out.

use anyhow::Result;

use crate::ops::survey::{Look, Survey};
use crate::ops::worktree;
use crate::runner::workspace::Inventory;
use crate::store::Fix;

/// The survey, with every fix withheld that has something in its way.
pub(super) fn withhold(mut survey: Survey) -> Survey {
    let why = |look| obstacle(&survey, look).unwrap_or_else(|error| Some(format!("{error:#}")));
    let reasons: Vec<_> = survey.looks.iter().map(why).collect();
    survey.looks.iter_mut().zip(reasons).for_each(|(look, why)| look.withheld = why);
    survey
}

fn obstacle(survey: &Survey, look: &Look) -> Result<Option<String>> {
    match look.ruling.fix {
        Some(Fix::Prune) if look.facts.is_held => Ok(Some("its holder is alive".to_owned())),
        Some(Fix::Prune) => Ok(Inventory::take(survey.context, &look.worktree, None)?.at_risk()),
        Some(Fix::Remove) if !look.facts.is_clean => Ok(Some("it has uncommitted changes".to_owned())),
        Some(Fix::Remove) => match worktree::refusal(survey, look) {
            Some(refusal) => Ok(Some(refusal.message)),
            None => Ok(Inventory::take(survey.context, &look.worktree, look.scan.as_ref())?.at_risk()),
        },
        Some(fix)
            if fix.needs_worker()
                && !look.subject.as_ref().map_or(Ok(false), |it| it.is_adopted(survey.context))? =>
        {
            let path = shell_words::quote(&look.worktree.path.to_string_lossy()).into_owned();
            Ok(Some(format!("it is left alone until `git speckit watch adopt {path}`")))
        }
        _ => Ok(None),
    }
}
