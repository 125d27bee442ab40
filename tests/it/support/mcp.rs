//! A client of `git speckit mcp` that speaks raw JSON-RPC, in either of the protocol's lifecycles.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::sandbox::{BINARY, Ran, Sandbox};

/// It opens with `initialize`.
pub const HANDSHAKE: &str = "2025-11-25";
/// It has no handshake: every request names the version.
pub const STATELESS: &str = "2026-07-28";

pub struct Client {
    pub server: Child,
    /// The result of `initialize` or of `server/discover`.
    pub greeting: Value,
    /// What came while something else was waited for.
    pub unread: Vec<Value>,
    lines: Receiver<String>,
    version: &'static str,
    last_id: u64,
}

impl Client {
    pub fn start(sandbox: &Sandbox, version: &'static str) -> Client {
        let mut server = sandbox.command(&sandbox.repo, BINARY).arg("mcp").stdin(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut client = Client { server, greeting: Value::Null, unread: Vec::new(), lines, version, last_id: 0 };
        if version == STATELESS {
            client.greeting = client.request("server/discover", json!({}))["result"].take();
        } else {
            let params =
                json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
            client.greeting = client.request("initialize", params)["result"].take();
            client.notify("notifications/initialized", json!({}));
        }
        client
    }

    pub fn write_line(&mut self, line: impl std::fmt::Display) {
        self.server.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.version == STATELESS {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
        }
        self.last_id += 1;
        self.write_line(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The first message that fits. Any line that is not JSON-RPC fails the test.
    pub fn wait_for(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&fits) {
                return self.unread.remove(index);
            }
            let line = self.lines.recv_timeout(Duration::from_secs(120)).expect("the server has more to say");
            self.unread.push(serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}")));
            assert_eq!(self.unread.last().unwrap()["jsonrpc"], "2.0", "{line}");
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.wait_for(|message| message["id"] == id)
    }

    /// Begins a call that asks for progress.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}}))
    }

    /// The reply to a call, which is marked as an error exactly if it is one.
    pub fn finish(&mut self, id: u64) -> Value {
        let message = self.wait_for(|message| message["id"] == id);
        let text = message["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{message}"));
        let reply: Value = serde_json::from_str(text).unwrap();
        assert_eq!(message["result"]["isError"], reply.get("error").is_some(), "{reply}");
        reply
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        let reply = self.finish(id);
        assert_eq!(reply["error"], Value::Null, "{reply}");
        reply
    }

    /// The reply to a call that has to fail with this code.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let id = self.begin(tool, arguments);
        let reply = self.finish(id);
        assert_eq!(reply["error"]["code"], code, "{reply}");
        reply
    }

    /// Closes the server's stdin and waits for its end.
    pub fn close(self) -> Ran {
        Ran::of(self.server)
    }
}
