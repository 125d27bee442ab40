//! Changes that may be right, and that a person has to approve before the feature merges.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Open;

use crate::runner::Session;
use crate::spec::text::fingerprint;
use crate::store::Hold;

/// The settings through which an agent could loosen its own checks.
pub(super) fn guards(session: &Session) -> Result<Vec<(String, String)>> {
    let is_guard = |key: &str| {
        ["gate", "skip", "land", "base", "agentcommand", "agentargs", "allow", "rating"]
            .iter()
            .any(|part| key.split('.').any(|it| it == *part))
    };
    let mut settings = session.context.repo.reread_config(&session.worktree, &["speckit"])?;
    settings.retain(|(key, _)| is_guard(key));
    Ok(settings)
}

/// Its id is particular to this change, so approving it approves no later one.
pub(super) fn hold(reason: String, occasion: impl std::fmt::Display, pins_gates: bool) -> Hold {
    Hold { id: fingerprint(&format!("{occasion} {reason}")).chars().take(8).collect(), reason, pins_gates }
}

impl Session<'_> {
    /// A hold if the settings that guard a step changed while it ran. That may have been the user.
    pub(super) fn settings_hold(&self, open: &Open) -> Result<Option<Hold>> {
        let (then, now) = (&open.attempt.guards, guards(self)?);
        let differing =
            then.iter().filter(|entry| !now.contains(entry)).chain(now.iter().filter(|entry| !then.contains(entry)));
        let keys: BTreeSet<String> = differing.map(|(key, _)| key.clone()).collect();
        let reason =
            format!("{} changed during {}", Vec::from_iter(keys.iter().cloned()).join(", "), open.attempt.work);
        Ok((!keys.is_empty()).then(|| hold(reason, open.checkpoint.commit, true)))
    }
}
