//! Removing secrets from text before it is recorded. Records can be pushed, so this errs towards
//! hiding. It scans by hand because it runs in every step, where compiling patterns would show.

use std::ops::Range;

const MASK: &str = "[redacted]";
/// Shorter values are too likely to be ordinary words.
const MIN_VALUE_BYTES: usize = 8;
const MIN_TOKEN_TAIL: usize = 16;
const TOKEN_PREFIXES: [&str; 23] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "pypi-",
    "hf_",
    "eyJ",
];

pub struct Redactor {
    values: Vec<String>,
}

impl Redactor {
    /// Hides `extra_values` and the values of secret-looking environment variables.
    pub fn new(extra_values: Vec<String>) -> Self {
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            name.to_str().filter(|name| is_secret_name(name)).and(value.into_string().ok())
        });
        let mut values: Vec<String> = inherited.chain(extra_values).collect();
        values.retain(|value| value.trim().len() >= MIN_VALUE_BYTES);
        Redactor { values }
    }

    pub fn apply(&self, text: &str) -> String {
        let known = self.values.iter().flat_map(|value| text.match_indices(value.as_str()));
        let mut secrets: Vec<Range<usize>> = known.map(|(at, value)| at..at + value.len()).collect();
        secrets.extend(tokens(text).chain(url_passwords(text)).chain(private_keys(text)).chain(assignments(text)));
        secrets.sort_by_key(|range| range.start);
        let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
        for secret in secrets {
            if secret.start >= done {
                clean.extend([&text[done..secret.start], MASK]);
            }
            done = done.max(secret.end);
        }
        clean + &text[done..]
    }

    /// Whether `bytes` hold a known value that has the form of an API token. Other values, such as a
    /// development database's password, are in many files for good reasons.
    pub fn finds_token_in(&self, bytes: &[u8]) -> bool {
        self.values.iter().any(|value| tokens(value).next().is_some() && bstr::ByteSlice::contains_str(bytes, value))
    }

    /// Redacts every string inside `value`.
    pub fn apply_within(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.apply(text),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.apply_within(item)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|field| self.apply_within(field)),
            _ => {}
        }
    }
}

/// The values in a `.env` file that are worth hiding: those with a secret-looking name, and those
/// that look random.
pub fn env_file_values(text: &str) -> Vec<String> {
    let value_of = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let value = value.trim();
        let value = match value.chars().next()? {
            quote @ ('"' | '\'') => value[1..].split(quote).next()?,
            _ => value.split(" #").next()?.trim_end(),
        };
        let looks_random =
            value.len() >= 20 && value.contains(|c: char| c.is_ascii_digit()) && value.chars().all(is_token_char);
        (!value.is_empty() && (is_secret_name(name.trim()) || looks_random)).then(|| value.to_owned())
    };
    text.lines().filter_map(value_of).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "APIKEY", "_KEY", "SECRET_KEY_BASE"];
    let name = name.to_ascii_uppercase().replace('-', "_");
    // Git's `GIT_CONFIG_KEY_0` and names such as `TOKEN_FILE` or `MAX_TOKENS` hold no secret.
    ENDINGS.iter().chain(&["_PASS", "_PAT", "_DSN"]).any(|ending| name.ends_with(ending))
}

fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Where `part`, a slice of `text`, lies in it.
fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    start..start + part.len()
}

fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut previous = "";
    let words = text.split(|c| !is_token_char(c)).filter(|word| !word.is_empty());
    words.map(|word| word.trim_end_matches('.')).filter_map(move |word| {
        let after_bearer = std::mem::replace(&mut previous, word).eq_ignore_ascii_case("bearer");
        let prefixed = || TOKEN_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
        let tail = if after_bearer || word.len() < MIN_TOKEN_TAIL { word } else { prefixed()? };
        let is_random =
            tail.len() >= MIN_TOKEN_TAIL && tail.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        is_random.then(|| span(text, word))
    })
}

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let authority = text[at + 3..].split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let (user, _) = authority.rsplit_once('@')?;
        let password = user.split_once(':').map(|(_, password)| password);
        Some(span(text, password.or((user.len() >= MIN_TOKEN_TAIL).then_some(user))?))
    })
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        label.contains("PRIVATE KEY").then(|| span(text, rest.split("-----END ").next().unwrap_or(rest)))
    })
}

/// `API_TOKEN=value`, and `"password": "value"`. Prose and code such as `token: String` stay.
fn assignments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices(['=', ':']).filter_map(move |(at, sign)| {
        let before = text.get(done..at)?.trim_end_matches([' ', '"', '\'']);
        let name = before.rsplit(|c| !is_token_char(c)).next().filter(|name| is_secret_name(name))?;
        let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
        let rest = text[at + 1..].trim_start_matches(' ');
        let is_tight = sign == "=" && rest.len() == text.len() - at - 1;
        let value = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].split([quote, '\n']).next()?,
            '=' | ':' | '$' => return None,
            _ if is_variable || is_tight => rest.split(|c: char| c.is_whitespace() || "\"'&".contains(c)).next()?,
            _ => return None,
        };
        done = span(text, value).end;
        (!value.is_empty()).then(|| span(text, value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_and_nothing_else() {
        let redactor = Redactor { values: env_file_values("PORT=80\r\nexport DB_PASSWORD='open sesame' # x\r\n") };
        let token = format!("ghp_{}", "a1".repeat(18));
        for (text, expected) in [
            ("é open sesame, port 80", "é [redacted], port 80"),
            (&format!("got {token}."), "got [redacted]."),
            (&format!("GH_TOKEN={token} ok"), "GH_TOKEN=[redacted] ok"),
            ("postgres://me:p@ss@db/x ssh://git@host/x", "postgres://me:[redacted]@db/x ssh://git@host/x"),
            (r#"{"password": "abc", "n": 1}"#, r#"{"password": "[redacted]", "n": 1}"#),
            (
                "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----",
                "-----BEGIN PRIVATE KEY-----[redacted]-----END PRIVATE KEY-----",
            ),
        ] {
            assert_eq!(redactor.apply(text), expected);
            assert_eq!(redactor.apply(expected), expected);
        }
        let plain = "token: String, Token::new(), MAX_TOKENS=5, task-list-of-many-things-2, npm_package_json_path";
        assert_eq!(redactor.apply(plain), plain);
    }
}
