//! The data at the end of an agent's reply. Only the end counts: an agent that echoes its prompt
//! also echoes the prompt's examples.

use serde_json::{Map, Value};

use crate::spec::text::{self, Region};
use crate::spec::visible::visible;

/// How much sign-off may follow a fenced block.
const MAX_CLOSING_LINES: usize = 2;
const MAX_CLOSING_BYTES: usize = 400;

/// The JSON object that ends the reply, fenced or bare. The error says what is malformed.
pub fn data(text: &str) -> Result<Option<Map<String, Value>>, String> {
    let text = visible(text);
    let Some(json) = bare(&text).or_else(|| fenced(&text)) else { return Ok(None) };
    match serde_json::from_str(json) {
        Ok(Value::Object(object)) => Ok(Some(object)),
        Ok(_) => Err("the JSON at the end of the reply is not an object".to_owned()),
        Err(error) => Err(format!("the JSON at the end of the reply is malformed: {error}")),
    }
}

/// Looks back from the end, so that a fence left open earlier in the reply does no harm.
fn fenced(text: &str) -> Option<&str> {
    let is_fence = |line: &text::Line| ["```", "~~~"].iter().any(|mark| line.text.trim_start().starts_with(mark));
    let lines: Vec<_> = text::lines(text).collect();
    let mut fences = lines.iter().rev().filter(|line| is_fence(line));
    let label = |line: &text::Line| line.text.trim().trim_start_matches(['`', '~', ' ']).to_lowercase();
    let last = fences.next()?;
    if label(last) == "json" {
        return Some(text[last.end()..].trim_end().trim_end_matches('`'));
    }
    let closing = text[last.end()..].trim();
    if closing.len() > MAX_CLOSING_BYTES
        || closing.lines().filter(|line| !line.trim().is_empty()).count() > MAX_CLOSING_LINES
    {
        return None;
    }
    let opening = fences.next()?;
    let body = &text[opening.end()..last.start];
    let label = label(opening);
    (label == "json" || label.is_empty() && serde_json::from_str::<Map<String, Value>>(body).is_ok()).then_some(body)
}

fn bare(text: &str) -> Option<&str> {
    let text = text.trim_end();
    let last = text::lines(text).last().filter(|line| line.text.ends_with('}') || line.region == Region::Prose)?;
    let opens_object =
        |json: &str| json.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']));
    let parses = |json: &&str| serde_json::from_str::<Map<String, Value>>(json).is_ok();
    let in_last_line = last.text.match_indices('{').take(1).map(|(at, _)| &last.text[at..]);
    let from_margin =
        text::lines(text).filter(|line| line.text.starts_with('{')).last().map(|line| &text[line.start..]);
    let is_attempt =
        |json: &&str| opens_object(json) && !json.contains("\n```") && (text.ends_with('}') || !json.contains('\n'));
    from_margin.into_iter().chain(in_last_line).find(parses).or(from_margin.filter(is_attempt))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_reply_is_data() {
        for (reply, expected) in [
            ("Done.", Ok(None)),
            ("```json\n{\"a\":0}\n```\nSo:\r\n```JSON\r\n{\"a\":1}\r\n```\r\nBye.", Ok(Some(1))),
            ("Done.\n{\n \"a\": 2,\n \"b\": {}\n}\n", Ok(Some(2))),
            ("Done: {\"a\": 3}", Ok(Some(3))),
            ("\x1b[2m```json\n{\"a\":5}\n```\x1b[0m", Ok(Some(5))),
            ("```json\n{\"a\":4}", Ok(Some(4))),
            ("```json\n{\"a\":1}\n```\none\ntwo\nthree", Ok(None)),
            ("```rust\nfn a() {}\n```", Ok(None)),
            ("```json\n{\"a\":}\n```", Err(())),
            ("```json\n[1]\n```", Err(())),
            ("{\"a\": 1", Err(())),
        ] {
            let found = data(reply).map(|object| object.and_then(|object| object["a"].as_u64())).map_err(drop);
            assert_eq!(found, expected, "{reply}");
        }
    }
}
