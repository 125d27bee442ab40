//! The man pages, which git needs for `git speckit --help`.

use anyhow::{Context as _, Result};

use super::{Exam, Level};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::ops::man::Shelf;

pub(super) fn check(context: &Context, exam: &mut Exam) -> Result<()> {
    const MEANWHILE: &str = "`git speckit help COMMAND` has the same text.";
    let Some(shelf) = Shelf::find() else {
        exam.ok(format!("not installed, as this binary is not in a `bin` on PATH. {MEANWHILE}"));
        return Ok(());
    };
    let (pages, place) = ((exam.request.pages)(), shelf.0.display());
    if shelf.outdated(&pages) > 0 {
        let message = format!("the man pages in {place} are missing or out of date");
        let problem = Failure::new(Code::ManOutdated, message, "`git speckit doctor --fix` writes them.");
        exam.add_fixable(Level::Note, problem, || {
            let cannot = Failure::new(Code::CannotWrite, "they cannot be written", MEANWHILE);
            shelf.install(&pages, context.repo.common_dir()).context(cannot)?;
            Ok("Wrote them.".to_owned())
        });
    }
    if let Some(advice) = shelf.manpath_advice() {
        exam.add(Level::Note, Failure::new(Code::ManUnreachable, format!("MANPATH leaves out {place}"), advice));
    }
    exam.ok_unless_found(place.to_string());
    Ok(())
}
