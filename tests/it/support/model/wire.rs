//! The four providers' formats for an answer and for an error.

use serde_json::{Value, json};

pub const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 20;

pub enum Answer {
    Text(String),
    /// A tool's name and its input.
    Call(String, Value),
}

#[derive(Clone, Copy)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

/// An answer in one piece, and as the events of a stream.
type Encoded = (Value, Vec<Value>);

impl Api {
    pub fn at(path: &str) -> Option<Api> {
        let routes = [
            ("/messages", Api::Messages),
            ("/responses", Api::Responses),
            ("/chat/completions", Api::Chat),
            ("generatecontent", Api::Gemini),
        ];
        routes.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, api)| api)
    }

    pub fn error(self, status: u64, message: &str) -> Value {
        let (anthropic, openai, google) = match status {
            401 => ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
            429 => ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
            529 => ("overloaded_error", "server_is_overloaded", "UNAVAILABLE"),
            _ => ("api_error", "server_error", "INTERNAL"),
        };
        match self {
            Api::Messages => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
            Api::Responses | Api::Chat => json!({"error": {"type": openai, "code": openai, "message": message}}),
            Api::Gemini => json!({"error": {"code": status, "status": google, "message": message}}),
        }
    }

    pub fn encode(self, model: &Value, turn: usize, answer: &Answer) -> Encoded {
        let id = format!("turn_{turn}");
        match self {
            Api::Messages => messages(model, &id, answer),
            Api::Responses => responses(model, &id, answer),
            Api::Chat => chat(model, &id, answer),
            Api::Gemini => gemini(answer),
        }
    }
}

/// Server-sent events. A string is sent as it is.
pub fn stream(events: &[Value]) -> String {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(raw), _) => format!("data: {raw}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

fn messages(model: &Value, id: &str, answer: &Answer) -> Encoded {
    let (block, delta, stop) = match answer {
        Answer::Text(text) => {
            (json!({"type": "text", "text": text}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Answer::Call(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let mut empty_block = block.clone();
    match answer {
        Answer::Text(_) => empty_block["text"] = json!(""),
        Answer::Call(..) => empty_block["input"] = json!({}),
    }
    let message = |content: Value, stop: Option<&str>| {
        json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": content,
               "stop_reason": stop, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}})
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": empty_block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ];
    (message(json!([block]), Some(stop)), events)
}

fn responses(model: &Value, id: &str, answer: &Answer) -> Encoded {
    let item = match answer {
        Answer::Text(text) => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Answer::Call(name, Value::String(input)) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Answer::Call(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    let whole = json!({"id": id, "model": model, "status": "completed", "output": [item], "usage": usage});
    let events = vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (whole, events)
}

fn chat(model: &Value, id: &str, answer: &Answer) -> Encoded {
    let (message, stop) = match answer {
        Answer::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Answer::Call(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let completion = |object: &str, field: &str, content: &Value, stop: Option<&str>| {
        let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS,
                           "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
        json!({"id": id, "object": object, "created": 1, "model": model, "usage": stop.map(|_| usage),
               "choices": [{"index": 0, field: content, "finish_reason": stop}]})
    };
    let chunk = |delta: &Value, stop| completion("chat.completion.chunk", "delta", delta, stop);
    let events = vec![chunk(&message, None), chunk(&json!({}), Some(stop)), json!("[DONE]")];
    (completion("chat.completion", "message", &message, Some(stop)), events)
}

fn gemini(answer: &Answer) -> Encoded {
    let part = match answer {
        Answer::Text(text) => json!({"text": text}),
        Answer::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
    };
    let whole = json!({
        "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS,
                          "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS},
    });
    (whole.clone(), vec![whole])
}
