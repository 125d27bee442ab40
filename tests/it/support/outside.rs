//! Things that a test needs from outside the project, and what happens when they are missing.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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

/// The first of these places that exists.
pub fn file(name: &str, places: &[&str]) -> Option<PathBuf> {
    needed(name, places.iter().map(PathBuf::from).find(|place| place.exists()))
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

const INSIDE: &str = "SPECKIT_ON_A_SMALL_DISK";

pub fn is_on_a_small_disk() -> bool {
    std::env::var_os(INSIDE).is_some()
}

/// Runs the calling test again in a mount namespace of its own, where temporary folders are on a
/// file system of 16 MB. `test` runs only there.
pub fn on_a_small_disk(test: impl FnOnce()) {
    if is_on_a_small_disk() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let mounted = || {
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", r#"mount -t tmpfs -o size=16m tmpfs "$TMPDIR" && exec "$@""#, "sh"]);
        command.env("TMPDIR", folder.path()).env(INSIDE, "1");
        command
    };
    if !mounted().arg("true").output().is_ok_and(|tried| tried.status.success()) {
        return skip("`unshare -rm` may not mount a file system here");
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = mounted();
    let output = again.arg(std::env::current_exe().unwrap()).args(["--exact", &name]).stderr(Stdio::inherit()).output();
    let printed = String::from_utf8_lossy(&output.unwrap().stdout).into_owned();
    assert!(printed.contains(" 1 passed"), "{printed}");
}
