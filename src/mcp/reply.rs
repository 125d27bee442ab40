//! Keeps replies small, since every byte of one goes into a model's context. A short reply is
//! exactly what `--json` prints. In a long one the lists are cut, and `omitted` says by how much.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Map, Value, json};

/// In bytes, and apart from the text at the top of a reply, such as a prompt, which is never cut.
const BUDGET: usize = 8000;
/// The lengths that lists are cut to in turn, until the reply is within its budget.
const LENGTHS: [usize; 5] = [100, 50, 25, 10, 5];
/// The most that a caller can ask for.
const LONGEST: usize = 500;

pub struct Reply {
    pub json: String,
    pub is_error: bool,
}

pub fn shorten(json: String, notes: &[String], limit: Option<usize>) -> Result<String> {
    if json.len() <= BUDGET && notes.is_empty() && limit.is_none() {
        return Ok(json);
    }
    let mut whole: Map<String, Value> = serde_json::from_str(&json)?;
    whole.extend((!notes.is_empty()).then(|| ("notes".to_owned(), json!(notes))));
    let budget = BUDGET + whole.values().filter(|it| it.is_string()).map(|text| text.to_string().len()).sum::<usize>();
    let lengths = limit.map_or(LENGTHS.to_vec(), |limit| vec![limit.min(LONGEST)]);
    let mut json = String::new();
    for length in lengths {
        let mut omitted = BTreeMap::new();
        let mut short = cut_fields(&whole, "", length, &mut omitted);
        short.extend((!omitted.is_empty()).then(|| ("omitted".to_owned(), json!(omitted))));
        json = serde_json::to_string(&short)?;
        if json.len() <= budget {
            break;
        }
    }
    Ok(json)
}

/// Counts of items that were left out, by the path of their list.
type Omitted = BTreeMap<String, usize>;

fn cut_fields(fields: &Map<String, Value>, prefix: &str, length: usize, omitted: &mut Omitted) -> Map<String, Value> {
    fields.iter().map(|(name, value)| (name.clone(), cut(value, &format!("{prefix}{name}"), length, omitted))).collect()
}

fn cut(value: &Value, path: &str, length: usize, omitted: &mut Omitted) -> Value {
    match value {
        Value::Object(fields) => cut_fields(fields, &format!("{path}."), length, omitted).into(),
        Value::Array(items) => {
            // Such as the critical path, which costs little and is of no use in part.
            let is_plain = !path.contains(['.', '[']) && items.iter().all(Value::is_string);
            let length = if is_plain { length.max(LENGTHS[0]) } else { length };
            if items.len() > length {
                *omitted.entry(path.to_owned()).or_default() += items.len() - length;
            }
            items.iter().take(length).map(|item| cut(item, &format!("{path}[]"), length, omitted)).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened(reply: &Value, limit: Option<usize>) -> Value {
        serde_json::from_str(&shorten(reply.to_string(), &[], limit).unwrap()).unwrap()
    }

    #[test]
    fn lists_at_any_depth_are_cut_and_counted() {
        let reply = json!({"waves": [[1, 2, 3], [4, 5, 6, 7], [8]], "rows": [{"after": [1, 2, 3]}]});
        let omitted = json!({"waves": 1, "waves[]": 3, "rows[].after": 1});
        let expected = json!({"waves": [[1, 2], [4, 5]], "rows": [{"after": [1, 2]}], "omitted": omitted});
        assert_eq!(shortened(&reply, Some(2)), expected);
        assert_eq!(shortened(&reply, None), reply);
    }

    #[test]
    fn a_list_of_ids_outlasts_the_rows_beside_it() {
        let reply = shortened(&json!({"path": vec!["T001"; 120], "rows": vec![json!({"id": "T001"}); 120]}), Some(5));
        assert_eq!(reply["omitted"], json!({"path": 20, "rows": 115}));
    }

    #[test]
    fn a_long_prompt_is_whole_and_costs_the_lists_nothing() {
        let reply = json!({"prompt": "\"quoted\"\n".repeat(5000), "tasks": vec![json!({"id": "T001"}); 40]});
        assert_eq!(shortened(&reply, None), reply);
    }
}
