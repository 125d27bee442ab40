//! Times whole commands of the release binary against git's own cost, in the same run.
//!
//! `cargo bench` runs everything, and `cargo bench -- look step` the named areas. `SPECKIT_SEED`
//! chooses the generated repositories; without it each run takes a new seed, and prints it.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "the table is this program's result")]

mod fixture;
mod measure;

mod hooks;
mod look;
mod mcp;
mod parallel;
mod research;
mod share;
mod step;
mod watch;

const AREAS: &[(&str, fn())] = &[
    ("look", look::run), //
    ("research", research::run),
    ("share", share::run),
    ("hooks", hooks::run),
    ("step", step::run),
    ("watch", watch::run),
    ("mcp", mcp::run),
    ("parallel", parallel::run),
];

fn main() {
    // `cargo test --all-targets` also runs this program, in a debug build.
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    println!("Seed {}\n", fixture::seed());
    measure::print_header();
    for (_, run) in AREAS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        run();
    }
}
