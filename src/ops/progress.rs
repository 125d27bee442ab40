//! `progress`: a word from an agent that drives itself, which also shows that its claim is in use.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::fail;
use crate::store::{Happened, Timestamp};

/// In characters. Notes are events, which every clone keeps for good.
const LONGEST_NOTE: usize = 500;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub feature: String,
    pub claim: String,
    pub note: String,
    pub expires: Timestamp,
}

/// Records the note and renews the lease of this claim, or of the worktree's only one.
pub fn progress(context: &Context, id: Option<&str>, note: &str) -> Result<Report> {
    if note.trim().is_empty() {
        fail!(EmptyNote, "the note is empty", "Say in a line how the work stands.");
    }
    let mut own = context.store().claims_of(super::here(&context.catalog()?)?)?;
    own.retain(|(_, claim)| id.is_none_or(|id| claim.id == id));
    let (feature, claim) = match own.len() {
        1 => own.remove(0),
        0 => fail!(
            NoClaim,
            format!("this worktree holds no claim{}", id.map(|id| format!(" {id}")).unwrap_or_default()),
            "Run it in the worktree of the claim, or get work with `git speckit next --claim`."
        ),
        _ => fail!(AmbiguousClaim, "this worktree holds several claims", "Name one with --claim ID."),
    };
    // Redacted before it is cut, since half a secret would not be recognised.
    let note = super::redactor_here(context).apply(note);
    let note: String = note.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_NOTE).collect();
    let expires = context.store().write(|transaction| {
        transaction.renew(&feature, &claim.id, context.settings.lease)?;
        transaction.append(&feature, Happened::Noted { claim: claim.id.clone(), note: note.clone() })?;
        Ok(transaction.require_claim(&feature, &claim.id)?.expires)
    })?;
    Ok(Report { feature, claim: claim.id, note, expires })
}
