//! What one line of any agent's output can mean.

use serde_json::Value;

use super::{Ending, Usage};

const ACTIVITY_CHARS: usize = 160;

/// The inputs that best say what a tool call is about, in every agent's spelling.
const SUBJECTS: &[&str] = &[
    "command",
    "file_path",
    "filePath",
    "pattern",
    "path",
    "dir_path",
    "url",
    "query",
    "skill",
    "name",
    "description",
];

#[derive(Debug)]
pub enum Event {
    /// A tool call, and the id by which a later event may refer to it.
    Tool {
        id: String,
        action: String,
    },
    /// The permissions refused the tool call with this id.
    Refused(String),
    Message(String),
    /// The next piece of a message that comes in pieces.
    MessagePart(String),
    /// The reply, where an agent states it apart from its messages.
    Answer(String),
    /// Adds to what was spent.
    Spent(Usage),
    /// Replaces what was spent.
    SpentInAll(Usage),
    /// When the usage limit lifts, in Unix seconds.
    ResetsAt(i64),
    /// A model request failed, and the agent means to try again.
    Retrying(Ending),
    /// The agent's own verdict. Its process should exit next.
    Ended(Ending),
}

impl Event {
    pub fn tool(id: &Value, name: &Value, input: &Value) -> Event {
        let subject = SUBJECTS.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        Event::Tool { id: text(id), action: format!("{} {subject}", text(name)) }
    }
}

/// The line as a JSON object, if it is one.
pub fn object(line: &str) -> Option<Value> {
    line.trim_start().starts_with('{').then(|| serde_json::from_str(line).ok())?
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Usage {
    /// For agents whose input count includes the tokens read from the cache.
    pub(super) fn with_cached_input(input: &Value, output: &Value, cached: &Value) -> Usage {
        let input_tokens = count(input).saturating_sub(count(cached));
        Usage { input_tokens, output_tokens: count(output), cached_tokens: count(cached), cost_usd: None }
    }

    pub(super) fn sum(parts: impl Iterator<Item = Usage>) -> Usage {
        let mut sum = Usage::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// The first line of `text` that says something, short and safe to show on a terminal.
pub fn headline(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
    let visible = anstream::adapter::strip_str(line).flat_map(str::chars);
    let mut chars = visible.map(|char| if char.is_control() { ' ' } else { char });
    let mut short: String = chars.by_ref().take(ACTIVITY_CHARS).collect();
    short.extend(chars.next().map(|_| '…'));
    Some(short).filter(|short| !short.is_empty())
}
