//! Times whole commands of the release binary against git's own cost and against peers, in the same run.
//!
//! `cargo bench` runs everything, and `cargo bench -- look step` the named areas. `SPECKIT_SEED`
//! chooses the generated repositories; without it each run takes a new seed, and prints it.
//! `benches/run` installs the peers first.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "the table is this program's result")]

mod corpus;
mod fixture;
mod measure;
mod server;

mod calls;
mod hooks;
mod look;
mod parallel;
mod peers;
mod research;
mod share;
mod step;
mod tour;
mod watch;

const AREAS: &[(&str, fn())] = &[
    ("look", look::run),
    ("share", share::run),
    ("hooks", hooks::run),
    ("step", step::run),
    ("watch", watch::run),
    ("research", research::run),
    ("parallel", parallel::run),
    ("peers", peers::run),
    ("calls", calls::run),
    ("tour", tour::run),
];

fn main() {
    // `cargo test --all-targets` also runs this program, in a debug build.
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    println!("Seed {}", fixture::seed());
    for (_, run) in AREAS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        run();
    }
}
