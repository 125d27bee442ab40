//! One entry added to or taken from an agent's JSON settings. Comments, order and spacing stay.

use anyhow::Result;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use crate::error::{Code, Failure};

const BOM: &str = "\u{feff}";

pub fn malformed(why: impl std::fmt::Display) -> anyhow::Error {
    Failure::new(
        Code::BadAgentSettings,
        why.to_string(),
        "The file is untouched. Correct it and run the command again.",
    )
    .into()
}

/// The text after `change`, or nothing if that returns false.
pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<bool>) -> Result<Option<String>> {
    let (bom, json) = text.strip_prefix(BOM).map_or(("", text), |json| (BOM, json));
    let json = if json.trim().is_empty() { "{}\n" } else { json };
    let root = CstRootNode::parse(json, &Default::default()).map_err(malformed)?;
    let top = root.object_value_or_create().ok_or_else(|| malformed("it does not hold a JSON object"))?;
    Ok(change(&top)?.then(|| format!("{bom}{root}")))
}

/// The object under `name`, made if there is none.
pub fn object(parent: &CstObject, name: &str) -> Result<CstObject> {
    parent.object_value_or_create(name).ok_or_else(|| malformed(format!("`{name}` is not an object")))
}

pub fn input(value: serde_json::Value) -> CstInputValue {
    use serde_json::Value;
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(name, it)| (name, input(it))).collect())
        }
    }
}
