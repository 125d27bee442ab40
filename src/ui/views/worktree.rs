//! `worktree`.

use crate::ops::worktree;
use crate::ui::text::{ROOM_FOR_DETAILS, room};
use crate::ui::{Text, Tone, View};

impl View for worktree::Added {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, &self.feature).line(format!(": ready in {}", self.path)).next(Some(&self.next));
    }
}

impl View for worktree::Removed {
    fn text(&self, out: &mut Text) {
        out.line(format!("Removed {}: {}", self.path, self.describe()));
    }
}

impl View for worktree::Restored {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Plain, "Restored ").put(Tone::Strong, &self.name).line(format!(" in {}", self.path));
        for warning in &self.warnings {
            out.warning(warning);
        }
    }
}

impl View for worktree::Backups {
    fn text(&self, out: &mut Text) {
        let Some(newest) = self.backups.first() else {
            out.line("No worktree has a backup.");
            return;
        };
        let has_details = room() >= ROOM_FOR_DETAILS;
        let detail = |text: &str| (Tone::Plain, if has_details { text } else { "" }.to_owned());
        let rows = self.backups.iter().map(|backup| {
            vec![
                (Tone::Strong, backup.name.clone()),
                detail(backup.branch.as_deref().unwrap_or_default()),
                (Tone::Faint, format!("{} ago", backup.removed.age())),
                detail(&backup.path),
            ]
        });
        out.table(rows.collect())
            .next(Some(&format!("git speckit worktree restore {}", shell_words::quote(&newest.name))));
    }
}
