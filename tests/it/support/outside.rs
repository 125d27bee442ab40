//! Things that a test needs from outside the project, and what happens when they are missing.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Writes past the test harness's capture, so that a passing run still names what it skipped.
fn skip(what: &str) {
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    let _ = writeln!(std::io::stderr(), "skipped {test}: {what}");
}

/// The program on `PATH`. When it is missing the test is skipped, or fails in CI.
pub fn program(name: &str) -> Option<PathBuf> {
    needed(name, which::which(name).ok())
}

/// The folder of a library that npm installed with programs that are on `PATH`, locally or globally.
pub fn npm_package(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders =
        std::env::split_paths(&path).flat_map(|bin| ["..", "../lib/node_modules"].map(|up| bin.join(up).join(name)));
    needed(name, folders.find(|folder| folder.join("package.json").exists()))
}

fn needed(name: &str, found: Option<PathBuf>) -> Option<PathBuf> {
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "{name} must be installed in CI");
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The folder of real task files: `SPECKIT_CORPUS`, else `../shared/corpus`.
pub fn corpus() -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    let folder = std::env::var_os("SPECKIT_CORPUS").map_or(beside, PathBuf::from);
    if !folder.join("expected.tsv").exists() {
        skip("there is no corpus; set SPECKIT_CORPUS to its folder");
        return None;
    }
    Some(folder)
}
