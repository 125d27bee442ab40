//! Enough GraphQL to answer a client's own queries: selections, aliases, arguments, fragments and paging.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{Answer, Refusal, text};

/// Computes a field from its parent, name and arguments. `None` leaves it to the parent's own members.
pub type Resolver<'a> = dyn FnMut(&Value, &str, &Value) -> Answer<Option<Value>> + 'a;

enum Selected {
    Field { alias: String, name: String, arguments: Value, inner: Vec<Selected> },
    On(String, Vec<Selected>),
    Spread(String),
}

pub fn execute(request: &Value, resolver: &mut Resolver) -> Value {
    let token = regex_lite::Regex::new(r#""(?:\\.|[^"\\])*"|\.\.\.|\$?\w+|[{}()\[\]:]"#).unwrap();
    let mut tokens: Vec<&str> = token.find_iter(text(&request["query"])).map(|found| found.as_str()).collect();
    tokens.reverse();
    let mut parser = Parser { tokens, variables: &request["variables"] };
    let (mut operation, mut fragments) = (Vec::new(), HashMap::new());
    while !parser.tokens.is_empty() {
        let header: Vec<&str> = std::iter::from_fn(|| parser.tokens.pop_if(|token| *token != "{")).collect();
        match header[..] {
            ["fragment", name, "on", kind] => {
                fragments.insert(name.to_owned(), vec![Selected::On(kind.to_owned(), parser.selection())]);
            }
            _ => operation = parser.selection(),
        }
    }
    match (Execution { fragments: &fragments, resolver }).select(&json!({}), &operation) {
        Ok(data) => json!({"data": data}),
        Err(Refusal(_, message)) => json!({"errors": [{"message": message}]}),
    }
}

struct Parser<'a> {
    /// Last first.
    tokens: Vec<&'a str>,
    variables: &'a Value,
}

impl Parser<'_> {
    fn take(&mut self, expected: &str) -> bool {
        self.tokens.pop_if(|token| *token == expected).is_some()
    }

    fn word(&mut self) -> String {
        self.tokens.pop().unwrap().to_owned()
    }

    fn selection(&mut self) -> Vec<Selected> {
        if !self.take("{") {
            return Vec::new();
        }
        std::iter::from_fn(|| (!self.take("}")).then(|| self.selected())).collect()
    }

    fn selected(&mut self) -> Selected {
        if self.take("...") {
            let inline = self.take("on");
            return if inline { Selected::On(self.word(), self.selection()) } else { Selected::Spread(self.word()) };
        }
        let alias = self.word();
        let name = if self.take(":") { self.word() } else { alias.clone() };
        let arguments = if self.take("(") { self.members(")") } else { Value::Null };
        Selected::Field { alias, name, arguments, inner: self.selection() }
    }

    fn members(&mut self, end: &str) -> Value {
        let mut members = Map::new();
        while !self.take(end) {
            let name = self.word();
            self.take(":");
            members.insert(name, self.value());
        }
        members.into()
    }

    fn value(&mut self) -> Value {
        match self.word().as_str() {
            "{" => self.members("}"),
            "[" => std::iter::from_fn(|| (!self.take("]")).then(|| self.value())).collect(),
            word => match word.strip_prefix('$') {
                Some(name) => self.variables[name].clone(),
                None => serde_json::from_str(word).unwrap_or_else(|_| word.into()),
            },
        }
    }
}

struct Execution<'a, 'r> {
    fragments: &'a HashMap<String, Vec<Selected>>,
    resolver: &'a mut Resolver<'r>,
}

impl Execution<'_, '_> {
    fn select(&mut self, value: &Value, selection: &[Selected]) -> Answer {
        match value {
            Value::Array(items) => items.iter().map(|item| self.select(item, selection)).collect(),
            Value::Object(_) => {
                let mut members = Map::new();
                self.collect(value, selection, &mut members)?;
                Ok(members.into())
            }
            _ => Ok(value.clone()),
        }
    }

    fn collect(&mut self, parent: &Value, selection: &[Selected], members: &mut Map<String, Value>) -> Answer<()> {
        for selected in selection {
            match selected {
                Selected::Spread(name) => self.collect(parent, &self.fragments[name], members)?,
                Selected::On(kind, inner) if parent["__typename"] == **kind => self.collect(parent, inner, members)?,
                Selected::On(..) => {}
                Selected::Field { alias, name, arguments, inner } => {
                    let mut value = (self.resolver)(parent, name, arguments)?.unwrap_or_else(|| parent[name].clone());
                    if let Some(items) = value["nodes"].as_array() {
                        value = page(items, arguments);
                    }
                    members.insert(alias.clone(), self.select(&value, inner)?);
                }
            }
        }
        Ok(())
    }
}

fn page(items: &[Value], arguments: &Value) -> Value {
    let start = text(&arguments["after"]).parse().unwrap_or(0);
    let end = items.len().min(start + arguments["first"].as_u64().unwrap_or(100) as usize);
    let info = json!({"hasNextPage": end < items.len(), "endCursor": end.to_string()});
    json!({"nodes": items[start..end], "totalCount": items.len(), "pageInfo": info})
}
