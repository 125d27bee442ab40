//! A scripted model on loopback, so that the real agent CLIs can run in tests.
//!
//! A script is a list of steps, or `{"rules": [{"when": REGEX, "steps": [...]}]}`, where the first
//! rule that matches the conversation's user text applies. A request that carries N tool results gets
//! step N, and the last step repeats, so any number of agents can share one server.
//!
//! | Step | Answer |
//! |---|---|
//! | `{"write": PATH, "content": TEXT}` | a call of the CLI's own file tool |
//! | `{"shell": COMMAND}` | a call of its shell tool |
//! | `{"tool": NAME, "input": {...}}` | a call of any tool |
//! | `{"text": TEXT}` | the final message |
//! | `{"status": 429}` | an HTTP error, optionally with `message`, `headers` or a whole `body` |
//!
//! Any step may add `"sleep": SECONDS`. Every answer reports 100 input and 20 output tokens.

mod clients;
mod wire;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use regex_lite::Regex;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use wire::{Answer, Api};

pub struct Model {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// One request for a completion.
#[derive(Clone, Debug)]
pub struct Request {
    /// Everything in the conversation's user turns.
    pub user_text: String,
    /// Each tool result so far, as JSON text.
    pub tool_results: Vec<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub body: Value,
}

impl Model {
    pub fn start(script: Value) -> Model {
        let model = Model { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), requests: Arc::default() };
        let (server, requests, script) = (model.server.clone(), model.requests.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || {
                    let body = serde_json::from_reader(std::io::BufReader::new(incoming.as_reader()));
                    let response = respond(incoming.url(), body.unwrap_or_default(), &script, &requests);
                    // The agent may have been stopped meanwhile.
                    let _ = incoming.respond(response.with_chunked_threshold(usize::MAX));
                });
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

type Reply = Response<std::io::Cursor<Vec<u8>>>;

fn reply(status: u64, content_type: &str, body: impl ToString) -> Reply {
    let header = Header::from_bytes("Content-Type", content_type).unwrap();
    Response::from_data(body.to_string()).with_status_code(status as u16).with_header(header)
}

fn respond(url: &str, body: Value, script: &Value, requests: &Mutex<Vec<Request>>) -> Reply {
    const JSON: &str = "application/json";
    let path = url.split('?').next().unwrap_or_default().to_lowercase();
    if path.replace('_', "").ends_with("counttokens") {
        return reply(200, JSON, json!({"input_tokens": wire::INPUT_TOKENS, "totalTokens": wire::INPUT_TOKENS}));
    }
    // As the agents' proxy, this also turns away whatever they would send to another host.
    let Some(api) = Api::at(&path) else { return reply(404, JSON, json!({"error": {"message": "not scripted"}})) };
    let request = Request::read(body);
    requests.lock().unwrap().push(request.clone());
    let step = request.step(script);
    std::thread::sleep(Duration::from_secs_f64(step["sleep"].as_f64().unwrap_or(0.0)));
    if let Some(status) = step["status"].as_u64() {
        let message = step["message"].as_str().map_or(format!("scripted error {status}"), str::to_owned);
        let mut response = reply(status, JSON, step.get("body").unwrap_or(&api.error(status, &message)));
        for (name, value) in step["headers"].as_object().into_iter().flatten() {
            response.add_header(Header::from_bytes(name.as_str(), value.to_string().trim_matches('"')).unwrap());
        }
        return response;
    }
    let answer = match step["text"].as_str() {
        // A request without tools is a CLI's own errand, such as naming the session.
        _ if request.tools.is_empty() => Answer::Text("ok".into()),
        Some(text) => Answer::Text(text.into()),
        None => clients::tool_call(&step, &request.tools),
    };
    let (whole, events) = api.encode(&request.body["model"], request.tool_results.len(), &answer);
    if request.body["stream"] == true || path.contains("stream") {
        reply(200, "text/event-stream", wire::stream(&events))
    } else {
        reply(200, JSON, whole)
    }
}

/// Every object in `value`, at any depth.
fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) => [value].into_iter().chain(fields.values().flat_map(objects)).collect(),
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        _ => Vec::new(),
    }
}

impl Request {
    fn read(body: Value) -> Request {
        let history = ["messages", "input", "contents"].iter().find_map(|key| body.get(key)).unwrap_or(&Value::Null);
        let turns = || history.as_array().into_iter().flatten();
        let said = turns().filter(|turn| turn["role"] == "user").flat_map(|turn| {
            turn["content"].as_str().into_iter().chain(objects(turn).into_iter().filter_map(|it| it["text"].as_str()))
        });
        let is_result = |part: &&Value| {
            let kind = part["type"].as_str().unwrap_or_default();
            kind == "tool_result"
                || kind.ends_with("_call_output")
                || part["role"] == "tool"
                || part.get("functionResponse").is_some()
        };
        let offered = turns().chain([&body]).flat_map(|holder| objects(&holder["tools"]));
        Request {
            user_text: history.as_str().into_iter().chain(said).collect::<Vec<_>>().join("\n"),
            tool_results: objects(history).into_iter().filter(is_result).map(Value::to_string).collect(),
            tools: offered.filter_map(|tool| tool["name"].as_str()).map(str::to_owned).collect(),
            body,
        }
    }

    fn step(&self, script: &Value) -> Value {
        let applies = |rule: &&Value| Regex::new(rule["when"].as_str().unwrap()).unwrap().is_match(&self.user_text);
        let steps = script.as_array().or_else(|| script["rules"].as_array()?.iter().find(applies)?["steps"].as_array());
        let step = steps.and_then(|steps| steps.get(self.tool_results.len()).or(steps.last()));
        step.cloned().unwrap_or_else(|| json!({"text": "no rule matched"}))
    }
}
