//! The records, the notes that follow from them, and the room that they take.

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::runner::upkeep;
use crate::store::Size;

const EXPECTED_BYTES: u64 = 20_000_000;

pub(super) fn records(context: &Context, exam: &mut Exam) -> Result<()> {
    let (count, problems) = context.store().read_all_records()?;
    problems.into_iter().for_each(|problem| exam.add(Level::Error, problem));
    exam.ok_unless_found(if count == 0 { "none yet".to_owned() } else { format!("{count} refs, all readable") });
    Ok(())
}

pub(super) fn notes(context: &Context, exam: &mut Exam) -> Result<()> {
    let store = context.store();
    let missing = store.missing_notes()?;
    if !missing.is_empty() {
        let steps =
            if missing.len() == 1 { "1 step lacks".to_owned() } else { format!("{} steps lack", missing.len()) };
        let message = format!("{steps} a note that `why` or `verify --check` reads");
        let problem =
            Failure::new(Code::NotesMissing, message, "`git speckit doctor --fix` rebuilds them from the events.");
        let rebuild = || store.rebuild_notes(&missing).map(|()| "They were rebuilt from the events.".to_owned());
        exam.add_fixable(Level::Warning, problem, rebuild);
    }
    exam.ok_unless_found("none missing");
    Ok(())
}

pub(super) fn size(context: &Context, exam: &mut Exam) -> Result<()> {
    if let Some(cause) = upkeep::last_failure(context.store()) {
        let message = format!("gc failed when it last ran by itself: {cause}");
        exam.add(
            Level::Warning,
            Failure::new(Code::GcFailed, message, "Run `git speckit gc` to see whether it still does."),
        );
    }
    let Size { objects, files } = context.store().size()?;
    let [all, objects_text, files_text] = [objects + files, objects, files].map(crate::store::bytes_in_words);
    let message = format!("{all}: {objects_text} of objects, {files_text} of transcripts and logs");
    if objects + files > EXPECTED_BYTES {
        let hint = "`git speckit gc` expires what is due, and names what it has to keep.";
        exam.add(Level::Note, Failure::new(Code::StateLarge, message, hint));
    } else {
        exam.ok(message);
    }
    Ok(())
}
