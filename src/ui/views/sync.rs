//! `sync`.

use crate::ops::sync;
use crate::ui::{Text, Tone, View};
use crate::wording::count;

impl View for sync::Report {
    fn text(&self, out: &mut Text) {
        const NAMED: usize = 5;
        let lists = [("Received", &self.received), ("Sent", &self.sent), ("Pushed", &self.branches)];
        for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            let rest = names.len().saturating_sub(NAMED);
            let rest = if rest > 0 { format!(" and {}", count(rest, "other")) } else { String::new() };
            out.put(Tone::Strong, format!("{label}: ")).line(names[..names.len().min(NAMED)].join(", ") + &rest);
        }
        for problem in &self.set_aside {
            out.put(Tone::Caution, "Not synced: ").line(&problem.message).hint(Tone::Faint, &problem.hint);
        }
        for group in &self.clashes {
            out.put(Tone::Caution, "Same number: ")
                .line(format!("{}. Renumber one, or call each by its full name.", group.join(", ")));
        }
        if let Some(base) = &self.unpushed {
            out.put(Tone::Caution, "Not pushed: ");
            out.line(format!(
                "{base} has commits, such as local landings, that other clones get only when you push it."
            ));
        }
        let what = if self.set_aside.is_empty() && self.unpushed.is_none() { "In sync" } else { "The rest is in sync" };
        out.line(format!("{what} with {}.", self.remote));
        if self.turned_on {
            out.line(format!(
                "From now on claims, events, notes and features' branches go to {} as they are made. \
                 `git config speckit.sync false` stops that.",
                self.remote
            ));
        }
        out.next(self.next.as_ref().or(Some(&"git speckit status".to_owned())));
    }
}
