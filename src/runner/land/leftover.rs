//! Steps that were cut short here, of a feature that has since been finished somewhere else.

use anyhow::Result;

use crate::error::{Code, Failure};
use crate::runner::team::desk::desks;
use crate::runner::transaction::{Answer, Open, Refusal};
use crate::runner::{Held, Runner, Session};
use crate::spec::layout::Folder;
use crate::store::Cause;

impl Runner<'_> {
    /// Saves each as an attempt and rolls it back, unless somebody holds the feature.
    pub fn end_leftover_steps(&self, folder: &Folder) -> Result<()> {
        let context = self.context;
        for worktree in context.repo.worktrees()?.into_iter().filter(|worktree| worktree.is_valid()) {
            let find = || anyhow::Ok(Open::find(context, &worktree)?.filter(|open| open.attempt.feature == folder.id));
            if find()?.is_none() {
                continue;
            }
            let held = match Held::acquire(context, &folder.id, None, None) {
                Err(error) if Failure::is(&error, Code::ClaimHeld) => return Ok(()),
                held => held?,
            };
            // Its holder may have ended it just now.
            let Some(open) = find()? else { continue };
            crate::process::end_marked(&open.attempt.claim);
            let session = Session::within(self, folder, worktree, held);
            let refusal = Refusal::new(Cause::Outside, "the feature was finished without it");
            session.set_back(&open, refusal, &Answer::default(), false)?;
            if desks(context, &folder.id)?.iter().any(|(_, desk)| desk.path == session.worktree.path) {
                session.clear_desk()?;
            }
        }
        Ok(())
    }
}
