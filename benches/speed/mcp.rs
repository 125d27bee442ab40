//! A call to a running MCP server, from request to reply, against the same command as a process.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::measure::{Sample, compare, print_row, time};

fn row(fixture: &Fixture, work: &str, feature: Option<&str>) {
    let mut server =
        fixture.speckit(&fixture.repo, &["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
    });
    let (params, mut id) = (json!({"name": "next", "arguments": {"feature": feature}, "_meta": meta}), 0);
    let call = || {
        id += 1;
        let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
        let started = Instant::now();
        server.stdin.as_ref().unwrap().write_all(request.as_bytes()).unwrap();
        let reply = replies.next().unwrap().unwrap();
        let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(serde_json::from_str::<Value>(&reply).unwrap()["result"]["isError"], false, "{reply}");
        Sample { milliseconds, megabytes: 0.0 }
    };
    let args: Vec<&str> = ["next", "--json"].into_iter().chain(feature).collect();
    let (mut ours, floor) = compare(100, call, || time(&mut fixture.speckit(&fixture.repo, &args)));
    drop(server.stdin.take());
    ours.megabytes = crate::measure::reap(server).1;
    print_row(work, "`next --json`", (ours, floor), Some(1.0));
}

pub fn run() {
    let small = Fixture::new(100);
    small.add_feature(1, 100, 35);
    small.commit();
    row(&small, "MCP `next`, one feature of 100 tasks", None);

    let large = Fixture::new(100);
    let ids: Vec<String> = (1..=200).map(|number| large.add_feature(number, 50, [0, 20, 50][number % 3])).collect();
    large.commit();
    row(&large, "MCP `next` of one feature, among 200", Some(&ids[99]));
}
