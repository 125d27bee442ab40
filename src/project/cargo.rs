//! Cargo projects. `cargo test` compiles everything, so there is no separate build gate.

use anyhow::Result;

use super::manifest::{Root, has_section};
use super::toolchain::{Check, Toolchain, subcommands};

pub fn detect(root: &Root) -> Result<Option<Toolchain>> {
    if !root.has("Cargo.toml") {
        return Ok(None);
    }
    let manifest = root.text("Cargo.toml")?;
    // `--workspace` is harmless for one package, and keeps the command the same when more arrive.
    let mut gates = vec![(Check::Test, "cargo test --workspace".to_owned())];
    if root.has_any(&["clippy.toml", ".clippy.toml"])
        || has_section("Cargo.toml", &manifest, "lints.clippy")
        || has_section("Cargo.toml", &manifest, "workspace.lints.clippy")
    {
        gates.push((Check::Lint, "cargo clippy --workspace --all-targets".to_owned()));
    }
    let allowed = subcommands("cargo", &["test", "check", "build", "clippy", "fmt", "add", "remove", "fetch", "tree"]);
    Ok(Some(Toolchain { name: "cargo", gates, setup: None, allowed, programs: &["cargo"] }))
}
