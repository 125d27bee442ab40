//! The names of feature folders: `012-photo-albums`, `20260418-104204-photo-albums` or just `photo-albums`.

const FILLER: &str = "a add allow allows an and are as at be build by can could create do for from get has have i implement \
    in into is it its let lets like make me must my need needs new of on or our please should so that the their them they \
    this to us want wants we when which will with would";

/// The sequence number of the id's last folder. A date or timestamp is not one.
pub fn number(id: &str) -> Option<u64> {
    split(last_folder(id)).0.parse().ok()
}

/// Whether `wanted` is the id's number, its name, or both.
pub fn matches(id: &str, wanted: &str) -> bool {
    let (own, given) = (split(last_folder(id)).0, split(wanted).0);
    let is_same_number = given.is_empty() || given == own || number(id).is_some_and(|it| given.parse() == Ok(it));
    id == wanted || (is_same_number && resembles(id, wanted))
}

/// The same with any number in front of the name, as a document has it from before a renumbering.
pub fn resembles(id: &str, wanted: &str) -> bool {
    let (prefix, name) = split(wanted);
    if name.is_empty() {
        return number(id).is_some_and(|number| prefix.parse() == Ok(number));
    }
    id == wanted || split(last_folder(id)).1.to_lowercase() == name.to_lowercase()
}

/// Up to four meaningful words of a description, safe in a branch or folder name.
pub fn slug(description: &str) -> String {
    const WORDS: usize = 4;
    const WORD_LENGTH: usize = 14;
    let lowered = description.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<_> = lowered.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
    let meaningful: Vec<_> =
        words.iter().copied().filter(|word| !FILLER.split(' ').any(|filler| filler == *word)).collect();
    let chosen = match meaningful[..] {
        // A lone word reads better with the one before it: `add-search`.
        [only] => {
            let at = words.iter().position(|word| *word == only).unwrap_or(0);
            &words[at.saturating_sub(1)..=at]
        }
        [] => &words[..],
        _ => &meaningful[..],
    };
    let mut seen = std::collections::HashSet::new();
    let distinct = chosen.iter().filter(|word| seen.insert(**word));
    let short: Vec<String> = distinct.take(WORDS).map(|word| word.chars().take(WORD_LENGTH).collect()).collect();
    if short.is_empty() { "feature".to_owned() } else { short.join("-") }
}

/// Letters and digits, and the accents and vowel signs that combine with them.
fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{980}'..='\u{e4e}')
}

pub(super) fn is_numbered(name: &str) -> bool {
    let (prefix, rest) = split(name);
    !prefix.is_empty() && !rest.is_empty()
}

fn last_folder(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// The number, date or timestamp in front of a name, and the rest.
fn split(name: &str) -> (&str, &str) {
    let fits = |shape: &&str| {
        let same = |(wanted, byte): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        name.len() >= shape.len() && shape.bytes().zip(name.bytes()).all(same)
    };
    let digits = name.bytes().take_while(u8::is_ascii_digit).count();
    let length = ["00000000-000000-", "0000-00-00-", "00000000-"].into_iter().find(fits).map(str::len);
    match (length, name[digits..].strip_prefix(['-', '_', ' '])) {
        (Some(length), _) => name.split_at(length),
        (None, Some(rest)) if digits > 0 => (&name[..digits], rest),
        _ if digits == name.len() => (name, ""),
        _ => ("", name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sequence_numbers_are_numbers() {
        for (id, expected) in [
            ("012-albums", Some(12)),
            ("team/1000-albums", Some(1000)),
            ("018-x/v1.1", None),
            ("20260418-104204-albums", None),
            ("2026-04-18-albums", None),
            ("2fa-login", None),
        ] {
            assert_eq!(number(id), expected, "{id}");
        }
    }

    #[test]
    fn a_feature_answers_to_its_number_and_its_name() {
        for (id, wanted, expected) in [
            ("012-albums", "12", true),
            ("012-albums", "Albums", true),
            ("012-albums", "12-albums", true),
            ("012-albums", "003-albums", false),
            ("team/012-albums", "012", true),
            ("20260418-104204-albums", "albums", true),
            ("012-albums", "012-search", false),
            ("012-albums", "album", false),
            ("albums", "", false),
        ] {
            assert_eq!(matches(id, wanted), expected, "{id} {wanted}");
        }
    }

    #[test]
    fn a_slug_is_a_few_safe_words() {
        for (description, expected) in [
            ("I want to add OAuth2 login for the admin API today", "oauth2-login-admin-api"),
            ("Add search", "add-search"),
            ("Export invoices as CSV from /invoices", "export-invoices-csv"),
            ("--force $(rm) ../x.lock", "force-rm-x-lock"),
            ("Größe ändern", "größe-ändern"),
            ("写真のアルバム", "写真のアルバム"),
            ("?!", "feature"),
        ] {
            assert_eq!(slug(description), expected);
        }
    }
}
