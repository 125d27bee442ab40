//! Where each kind of record lives.

use std::fmt::Write;

pub const FEATURES: &str = "refs/speckit/features/";
pub const CLAIMS: &str = "refs/speckit/claims/";
pub const LOCAL: &str = "refs/speckit/local/";
pub const NOTES: &str = "refs/notes/speckit";
pub const GATE_NOTES: &str = "refs/notes/speckit-gates";

/// Stands for a feature in the claims record that clones race for when they number a new one.
pub const NUMBERS: &str = ".numbers";

/// FNV-1a. Stored names depend on it, so it must never change.
pub(super) fn digest(bytes: &[u8]) -> String {
    let hash = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3));
    format!("{hash:016x}")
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
    local_ref("features", feature)
}

pub(super) fn local_ref(kind: &str, name: &str) -> String {
    format!("{LOCAL}{kind}/{}", key(name))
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
