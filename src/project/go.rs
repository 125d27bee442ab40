//! Go modules. There is no build gate: `go test` compiles every package, and `go build` can leave a
//! binary in the tree.

use anyhow::Result;

use super::manifest::Root;
use super::toolchain::{Check, Toolchain, subcommands};

pub fn detect(root: &Root) -> Result<Option<Toolchain>> {
    if !root.has("go.mod") {
        return Ok(None);
    }
    let mut gates = vec![(Check::Test, "go test ./...".to_owned())];
    let mut allowed = subcommands("go", &["test", "build", "vet", "fmt", "get", "list", "mod tidy", "mod download"]);
    if root.names().any(|name| name.starts_with(".golangci.")) {
        gates.push((Check::Lint, "golangci-lint run".to_owned()));
        allowed.push("golangci-lint run".to_owned());
    }
    Ok(Some(Toolchain { name: "go", gates, setup: None, allowed, programs: &["go", "golangci-lint"] }))
}
