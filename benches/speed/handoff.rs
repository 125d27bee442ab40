//! A hand-off through the real `gh`, to the tests' stand-in for GitHub.

use crate::fixture::Fixture;
use crate::measure::{compare, print_row, time};
use crate::support::forge::{ForgeServer, Kind};

pub fn run() {
    if which::which("gh").is_err() {
        return eprintln!("Skipped the hand-off: `gh` is not on PATH");
    }
    let fixture = Fixture::new(1000);
    fixture.commit();
    fixture
        .sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git config speckit.forge github
                git switch -qc topic; git commit -q --allow-empty -m topic; git push -q origin topic; git fetch -q");
    let forge = ForgeServer::start(Kind::GitHub, &fixture.folder.path().join("remote.git"));
    let variables = forge.configure(fixture.folder.path());
    forge.open("topic", "main");
    let timed = |mut command: std::process::Command| time(command.envs(variables.clone()));
    let times = compare(
        11,
        || timed(fixture.speckit(&fixture.repo, &["handoff"])),
        || timed(fixture.command(&fixture.repo, "gh", &["api", "user"])),
    );
    print_row("`handoff`, to a forge on loopback", "one call of `gh api`", times, None);
}
