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
#[path = "../../tests/it/support"]
mod support {
    #[allow(unused_imports, reason = "the tests use more of it")]
    pub mod forge;
}

mod calls;
mod handoff;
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
    ("handoff", handoff::run),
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
    let areas = AREAS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name));
    if wanted.len() == 1 {
        areas.for_each(|(_, run)| run());
        return;
    }
    // Linux counts a parent's peak memory as its child's too, so each area starts from a new process.
    for (name, _) in areas {
        let mut own = std::process::Command::new(std::env::current_exe().unwrap());
        let status = own.args(["--bench", name]).env("SPECKIT_SEED", fixture::seed().to_string()).status();
        assert!(status.unwrap().success(), "the area `{name}` failed");
    }
}
