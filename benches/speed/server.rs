//! A running MCP server. A call is timed from its request to its reply.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::measure::{Sample, reap};

pub struct Server {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    calls: usize,
}

impl Server {
    pub fn start(fixture: &Fixture) -> Server {
        let mut command = fixture.speckit(&fixture.repo, &["mcp"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Server { replies: BufReader::new(process.stdout.take().unwrap()).lines(), process, calls: 0 }
    }

    /// A call that has to succeed, and what it returned.
    pub fn call(&mut self, tool: &str, arguments: Value) -> (Sample, Value) {
        self.calls += 1;
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
        });
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        let request = json!({"jsonrpc": "2.0", "id": self.calls, "method": "tools/call", "params": params});
        let started = Instant::now();
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let reply = self.replies.next().unwrap().unwrap();
        let sample = Sample::since(started);
        let result = serde_json::from_str::<Value>(&reply).unwrap()["result"].take();
        assert_eq!(result["isError"], false, "{reply}");
        (sample, serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap())
    }

    /// Ends the server, and returns its peak memory in megabytes.
    pub fn stop(mut self) -> f64 {
        drop(self.process.stdin.take());
        reap(self.process).1
    }
}
