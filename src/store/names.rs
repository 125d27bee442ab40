//! Where each kind of record lives.

use std::fmt::Write;

use super::named::named;
use crate::digest::digest;

pub const FEATURES: &str = "refs/speckit/features/";
pub const CLAIMS: &str = "refs/speckit/claims/";
pub const LOCAL: &str = "refs/speckit/local/";
pub(super) const REMOTES: &str = "refs/speckit/remotes/";
pub const NOTES: &str = "refs/notes/speckit";
pub const GATE_NOTES: &str = "refs/notes/speckit-gates";

/// Stands for a feature in the claims record that clones race for when they number a new one.
pub const NUMBERS: &str = ".numbers";

named! {
    /// The folders under [`LOCAL`]. `docs/storage.md` describes each.
    Local {
        Checkpoints "checkpoints",
        Attempts "attempts",
        Backups "backups",
        Worktrees "worktrees",
        Cleared "cleared",
        Superseded "superseded",
        Latest "latest",
        Undo "undo",
        Restoring "restoring",
        Running "running",
        Kept "kept",
        Pinned "pinned",
        Held "held",
        Memos "memos",
        Terms "terms",
        Shared "shared",
        Void "void",
        Init "init",
    }
}

impl Local {
    /// The refs in which a worktree keeps its place.
    pub(super) const POINTERS: [Local; 6] =
        [Local::Latest, Local::Undo, Local::Restoring, Local::Running, Local::Kept, Local::Pinned];

    pub fn prefix(self) -> String {
        format!("{LOCAL}{self}/")
    }
}

/// A name as one ref component that is distinct for distinct names on every file system.
pub fn key(name: &str) -> String {
    const LONGEST: usize = 120;
    let mut key = String::new();
    for (index, byte) in name.bytes().enumerate() {
        if byte.is_ascii_lowercase() || byte.is_ascii_digit() || (byte == b'-' && index > 0) {
            key.push(char::from(byte));
        } else {
            let _ = write!(key, "_{byte:02x}");
        }
    }
    if key.len() > LONGEST {
        key.truncate(LONGEST);
        let _ = write!(key, "+{}", digest(name.as_bytes()));
    }
    key
}

pub(super) fn feature_ref(feature: &str) -> String {
    format!("{FEATURES}{}", key(feature))
}

pub(super) fn claims_ref(feature: &str) -> String {
    format!("{CLAIMS}{}", key(feature))
}

pub(super) fn memo_ref(feature: &str) -> String {
    local_ref(Local::Memos, feature)
}

pub(super) fn local_ref(kind: Local, name: &str) -> String {
    kind.prefix() + &key(name)
}

/// Where a commit of the project's is kept that would otherwise be in no ref.
pub fn superseded_ref(feature: &str, commit: crate::git::Oid) -> String {
    format!("{}{}-{}", Local::Superseded.prefix(), key(feature), super::Id(commit).short())
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn keys_are_flat_valid_and_distinct_without_case() {
        let long = "é".repeat(200);
        let names = ["a", "A", "a/b", "a_2fb", "a b", "-a", "a.lock", "..", "功能", "@{", &long, &format!("{long}x")];
        let keys: std::collections::HashSet<String> = names.iter().map(|name| key(name).to_lowercase()).collect();
        assert_eq!(keys.len(), names.len());
        assert!(keys.iter().all(|key| crate::git::is_valid_branch(key) && !key.contains('/') && key.len() < 200));
        assert_eq!(key("001-user-login"), "001-user-login");
    }
}
