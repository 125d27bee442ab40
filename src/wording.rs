//! Turns of phrase that every layer's messages share.

/// `1 task`, `2 tasks`.
pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// At most `most` of the items, and how many are left out: `a, b and 3 more`.
pub fn first_of(items: &[impl AsRef<str>], most: usize, separator: &str) -> String {
    let named = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(separator);
    match items.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
