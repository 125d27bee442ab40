//! `checkpoint`, `diff`, `rollback` and `undo`.

use crate::inert::command_for;
use crate::ops::recover::{Diff, Listing, Restored, Summary, Undone};
use crate::ui::{Text, Tone, View};

impl View for Summary {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Plain, "Saved checkpoint ").put(Tone::Strong, &self.id).end();
        for path in &self.skipped {
            out.warning(format!(
                "{path} is not saved: it does not fit within speckit.maxFileSize, or is another repository"
            ));
        }
        out.put(Tone::Plain, "To come back: ").put(Tone::Command, format!("git speckit rollback {}", self.id)).end();
    }
}

impl View for Listing {
    fn text(&self, out: &mut Text) {
        let row = |saved: &Summary| {
            vec![
                (Tone::Strong, saved.id.clone()),
                (Tone::Faint, format!("{} ago", saved.timestamp.age())),
                (Tone::Plain, saved.label.clone()),
            ]
        };
        match (&self.checkpoints[..], &self.elsewhere) {
            ([], Some(elsewhere)) => out.line("This worktree has no checkpoints.").line(elsewhere),
            ([], None) => {
                out.line("This worktree has no checkpoints.").next(Some(&"git speckit checkpoint".to_owned()))
            }
            (all, _) => out.table(all.iter().map(row).collect()),
        };
    }
}

impl View for Diff {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Plain, &self.patch);
    }
}

impl View for Restored {
    fn text(&self, out: &mut Text) {
        self.describe(out, "git speckit undo");
    }
}

impl Restored {
    fn describe(&self, out: &mut Text, redo: &str) {
        if !self.worktrees.is_empty() {
            return self.worktrees.iter().for_each(|worktree| worktree.text(out));
        }
        out.put(Tone::Plain, "Restored ").put(Tone::Strong, &self.id).line(format!(" ({})", self.label));
        if self.head != self.previous_head {
            out.line(format!("  HEAD moved from {} to {}", self.previous_head.short(), self.head.short()));
        }
        for file in &self.files {
            out.put(Tone::Faint, format!("  {:9}", file.status)).line(&file.path);
        }
        for path in &self.left {
            out.warning(format!("{path} was not restored: an ignored or very large file is in its place"));
        }
        out.line(format!("What was here is in {}", self.saved.r#ref));
        out.put(Tone::Plain, "To bring it back: ").put(Tone::Command, redo).end();
    }
}

impl View for Undone {
    fn text(&self, out: &mut Text) {
        match self {
            Undone::Clear(brought_back) => brought_back.text(out),
            Undone::Feature(undone) => {
                out.about(&undone.feature).line(format!("in {}", undone.worktree));
                undone.restored.describe(out, &command_for("undo", &undone.feature));
            }
            Undone::Other(restored) => restored.text(out),
        }
    }
}
