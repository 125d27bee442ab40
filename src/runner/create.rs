//! Starting a feature from a description.

use anyhow::Result;

use super::{Runner, redactor, sharing, workspace};
use crate::fail;
use crate::files::{Disk, Files};
use crate::limits;
use crate::spec::layout::{Folder, Layout, slug};
use crate::spec::text::decode;
use crate::store::intake::Stage;
use crate::store::{Happened, Step, Timestamp, Transaction};
use crate::workflow::intake::detail;

/// Records a new feature, numbered past every number in use. Its files come with its first step.
/// With `is_idea` it goes through the steps of `new` first.
pub fn create(runner: &Runner, description: &str, is_idea: bool) -> Result<Folder> {
    let context = runner.context;
    if description.trim().is_empty() || description.len() > limits::DESCRIPTION_BYTES {
        let hint = "Say in a few sentences what the feature is for, or put a long spec in the feature's folder.";
        fail!(
            BadDescription,
            format!("the description is empty or longer than {} KiB", limits::DESCRIPTION_BYTES >> 10),
            hint
        );
    }
    let project = Disk(context.repo.top().to_owned());
    runner.preflight(Step::Specify, &project)?;
    runner.options.branch.as_deref().map(|branch| workspace::check_branch(context, branch)).transpose()?;
    let description = redactor(&project).apply(description.trim());

    let _lock = context.store().lock("numbers")?;
    let idea = is_idea
        .then(|| Stage::Idea { words: detail::words(&description), needs_detail: detail::is_too_thin(&description) });
    let record = |transaction: &mut Transaction| {
        let folder = record_start(runner, transaction, &description, &project)?;
        super::intake::append(transaction, &folder.id, idea.as_slice()).map(|()| folder)
    };
    let is_shared = sharing::remote(context)?.is_some();
    let start = |transaction: &mut Transaction| {
        if is_shared {
            transaction.take_turn_at_numbering()?;
        }
        record(transaction)
    };
    let folder = match sharing::write_for_all(context, start) {
        Err(error) if sharing::is_outage(&error) => {
            sharing::report_outage(runner.observer, &error);
            context.store().write(record)?
        }
        started => started?,
    };
    // In this clone's settings, so that a fetched record never makes another clone publish.
    if let Some(how) = context.policy.land.filter(|_| is_idea && context.policy.lands_new) {
        context.repo.set_config(&format!("speckit.{}.land", folder.id), how.name())?;
    }
    runner.note(format!("Started {}", folder.id));
    Ok(folder)
}

fn record_start(runner: &Runner, transaction: &mut Transaction, description: &str, project: &Disk) -> Result<Folder> {
    let context = runner.context;
    let catalog = context.catalog()?;
    let name = slug(description);
    let mut id = format!("{:03}-{name}", catalog.highest_number()? + 1);
    if uses_timestamps(&Disk(project.0.join(context.project().unwrap_or_default())))? {
        id = format!("{}-{name}", Timestamp::now().compact());
    }
    let mut folder = catalog.new_folder(&id)?;
    if folder.layout != Layout::Speckit && catalog.folder(&name)?.is_none() {
        folder = catalog.new_folder(&name)?;
    }
    let branch = runner.options.branch.clone().map_or_else(|| workspace::new_branch_name(context, &folder.id), Ok)?;
    let started = Happened::Started {
        path: folder.path.clone(),
        branch,
        description: Some(description.to_owned()),
        milestone: None,
        reopened: false,
        base: Some(crate::store::Id(context.base_tip()?)),
    };
    transaction.append(&folder.id, started).map(|_| folder)
}

fn uses_timestamps(project: &dyn Files) -> Result<bool> {
    let options = project.read(".specify/init-options.json").ok().flatten().unwrap_or_default();
    let options: serde_json::Value = serde_json::from_str(&decode(&options)).unwrap_or_default();
    Ok(options["feature_numbering"] == "timestamp")
}
