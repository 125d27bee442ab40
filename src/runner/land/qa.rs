//! The forge workflow in `speckit.qaWorkflow`, which has to pass on the very commit that merges.

use anyhow::Result;

use crate::error::Code;
use crate::forge::{Forge, Pull, RunState};
use crate::git::Oid;
use crate::runner::Session;
use crate::workflow::Feature;

impl Session<'_> {
    /// Starts the workflow if it has not run on `tip`. It can take hours, so nobody waits for it here.
    pub(super) fn require_qa(&self, forge: &Forge, feature: &Feature, pull: &Pull, tip: Oid) -> Result<()> {
        let Some(workflow) = self.context.settings.values.text("qaWorkflow") else { return Ok(()) };
        let run = forge.run_on(workflow, &pull.branch, &tip.to_string())?;
        let (code, why) = match run {
            Some(run) if run.state == RunState::Passed => return Ok(()),
            Some(run) if run.state == RunState::Failed => (Code::QaFailed, format!("failed its QA run {}", run.url)),
            Some(run) => (Code::QaPending, format!("waits for its QA run {}", run.url)),
            None => {
                forge.start_workflow(workflow, &pull.branch)?;
                (Code::QaPending, format!("waits for the QA workflow {workflow}, which was started"))
            }
        };
        Err(self.wait_on(feature, pull, code, why))
    }
}
