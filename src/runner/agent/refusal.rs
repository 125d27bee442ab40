//! Tells a limit, which is waited out, and a lack of credentials, which needs a person, from an
//! ordinary failure.

use chrono::{DateTime, NaiveTime, Utc};
use regex_lite::Regex;

use super::Ending;

/// What agents and providers say, in lower case. These are specific enough to trust in any output.
const NO_ACCESS: &[&str] = &[
    "api error: 401",
    "api key not valid",
    "authentication_error",
    "credit balance is too low",
    "insufficient_quota",
    "no authentication information found",
    "oauth token has expired",
    "please run /login",
    "please set an auth method",
    "unexpected status 401",
];
const LIMIT: &[&str] = &[
    "api error: 429",
    "exhausted your daily quota",
    "hour limit reached",
    "last status: 429",
    "out of extra usage",
    "rate_limit_error",
    "request rejected (429)",
    "usage limit",
    "usage_limit",
    "ve hit your",
    "weekly limit reached",
];

/// What any program might say. These count in an API's error, or at the start of a line.
const MAYBE_NO_ACCESS: &[&str] = &[
    "401 unauthorized",
    "authentication failed",
    "failed to authenticate",
    "incorrect api key",
    "invalid api key",
    "not logged in",
];
const MAYBE_LIMIT: &[&str] =
    &["429 too many requests", "quota exceeded", "rate limit", "resource_exhausted", "too many requests"];

/// Words that give away a test's report or a compiler's, which can quote any of the above.
const TEST_WORDS: &[&str] =
    &["assert", "assertion", "assertionerror", "expect", "expected", "fail", "panicked", "should", "test", "tests"];
/// An agent's own complaint is the last thing it prints.
const CLOSING_LINES: usize = 4;

/// Classifies an error that is known to come from the agent or its provider.
pub fn of_api_error(status: Option<u64>, message: String) -> Ending {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let mentions_429 = words(&lower).any(|word| word == "429");
    if says(NO_ACCESS) || matches!(status, Some(401 | 402)) {
        Ending::Unauthorized(message)
    } else if status == Some(429) || says(LIMIT) || says(MAYBE_LIMIT) || (status.is_none() && mentions_429) {
        limited(message)
    } else if status == Some(403) || says(MAYBE_NO_ACCESS) {
        Ending::Unauthorized(message)
    } else {
        Ending::Failed(message)
    }
}

/// Looks for an agent's complaint at the end of output that may hold anything else too.
pub fn in_output(output: &str) -> Option<Ending> {
    let closing: Vec<&str> = output.lines().rev().filter(|line| !line.trim().is_empty()).take(CLOSING_LINES).collect();
    let from_tests = |line: &str| words(line).any(|word| TEST_WORDS.contains(&word));
    let has_tests = closing.iter().any(|line| from_tests(&line.to_lowercase()));
    let index = closing.iter().position(|line| {
        let lower = anstream::adapter::strip_str(line).to_string().to_lowercase();
        let start = lower.split_once("error: ").filter(|(before, _)| before.len() < 12).map_or(&*lower, |it| it.1);
        let is_certain = NO_ACCESS.iter().chain(LIMIT).any(|phrase| lower.contains(phrase));
        let is_likely = MAYBE_NO_ACCESS.iter().chain(MAYBE_LIMIT).any(|phrase| start.starts_with(phrase));
        !from_tests(&lower) && (is_certain || (is_likely && !has_tests))
    })?;
    // The lines after it may say when the limit lifts.
    let message: Vec<&str> = closing[..=index].iter().rev().map(|line| line.trim()).collect();
    Some(of_api_error(None, message.join(" ")))
}

pub fn limited(message: String) -> Ending {
    Ending::Limited { resets_at: reset_time(&message, Utc::now()), message }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| !char.is_alphanumeric())
}

fn find(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("the patterns are constants").captures(text)?[1].to_owned())
}

/// When the message says that the limit lifts. A clock time counts only in UTC, since a wrong guess
/// at the zone could mean hours of needless waiting.
fn reset_time(message: &str, now: DateTime<Utc>) -> Option<i64> {
    let unix = || find(r"(?i)(?:\||reset\D{1,12})(\d{10})(?:000)?\b", message)?.parse().ok();
    let dated = || {
        let moment = find(r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))", message)?;
        Some(DateTime::parse_from_rfc3339(&moment).ok()?.timestamp()).filter(|moment| *moment > now.timestamp())
    };
    let relative = || {
        let span = r"(?i)(?:again|retry|resets?)[ -](?:in|after):? ((?:[\d.]+ ?(?:(?:d|h|m|s)[a-z]*)? ?)+)";
        let span = find(span, message)?.to_lowercase();
        let span = span.trim_end_matches([' ', '.']);
        let seconds = span.parse().ok().or_else(|| Some(humantime::parse_duration(span).ok()?.as_secs() + 1))?;
        now.timestamp().checked_add_unsigned(seconds)
    };
    let on_the_clock = || {
        let clock = find(r"(?i)(?:resets?|again)(?: at)? (\d\d?(?::\d\d)? ?(?:[ap]m)?) ?\(?(?:Etc/)?UTC", message)?;
        let mut clock = clock.replace(' ', "");
        if !clock.contains(':') {
            clock.insert_str(clock.find(char::is_alphabetic)?, ":00");
        }
        let time = ["%I:%M%p", "%H:%M"].iter().find_map(|format| NaiveTime::parse_from_str(&clock, format).ok())?;
        const DAY: i64 = 24 * 3600;
        let wait = (time - now.time()).num_seconds().rem_euclid(DAY);
        // The time is rounded down, so one that has just passed does not mean tomorrow.
        (wait < DAY - 3600).then(|| now.timestamp() + wait)
    };
    unix().or_else(dated).or_else(relative).or_else(on_the_clock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read() {
        let now: DateTime<Utc> = "2030-01-01T12:00:00Z".parse().unwrap();
        for (message, wait) in [
            ("Claude AI usage limit reached|1893499320", Some(120)),
            (r#"{"resets_at": 1893499320}"#, Some(120)),
            ("limit resets at 2030-01-01T13:02:00+01:00", Some(120)),
            ("Try again in 1 hour 2 minutes.", Some(3721)),
            ("Please retry in 26.5s.", Some(27)),
            ("Retry-After: 90", Some(90)),
            ("You've hit your limit · resets 2:20pm (UTC)", Some(8400)),
            ("Your limit will reset at 1am (UTC).", Some(13 * 3600)),
            ("resets 11:59 UTC", None),
            ("resets 3pm (Europe/Paris)", None),
            ("try again at 2:20 PM.", None),
        ] {
            assert_eq!(reset_time(message, now), wait.map(|wait| now.timestamp() + wait), "{message}");
        }
    }

    #[test]
    fn an_agents_complaint_is_told_from_other_output() {
        for (output, kind) in [
            ("working\nNot logged in · Please run /login\n", "Unauthorized"),
            ("Error: not logged in", "Unauthorized"),
            ("Credit balance is too low", "Unauthorized"),
            ("ERROR: unexpected status 401 Unauthorized: bad key", "Unauthorized"),
            ("You’ve hit your usage limit. Upgrade to Pro", "Limited"),
            ("5-hour limit reached ∙ resets 3pm", "Limited"),
            ("Error: Rate limit exceeded", "Limited"),
            ("GET /me returned HTTP 401 Unauthorized", "None"),
            ("AssertionError: expected 200, got 429 Too Many Requests", "None"),
            ("Error: 401 Unauthorized\n1 test failed", "None"),
            ("FAILED test_usage_limit", "None"),
            ("Not logged in\n1\n2\n3\n4\nsyntax error", "None"),
        ] {
            let found = format!("{:?}", in_output(output));
            assert!(found.trim_start_matches("Some(").starts_with(kind), "{output}: {found}");
        }
    }
}
