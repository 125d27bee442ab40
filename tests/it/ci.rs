//! The workflows that `init --ci` writes, with their commands run in checkouts like CI's.

use std::path::{Path, PathBuf};
use std::process::Child;

use crate::support::outside;
use crate::support::sandbox::{FEATURE, Finish, Ran, Sandbox, TASKS};

const GITHUB: &str = ".github/workflows/speckit.yml";

/// A project whose base branch has an unusual name, published with the workflow. Only what is
/// committed tells a worker how to work.
fn published(service: &str) -> Sandbox {
    let mut sandbox = Sandbox::feature();
    sandbox.write(".speckitconfig", "[speckit \"gate\"]\ntest = sh check.sh\n");
    sandbox.sh("git branch -m stable && git init -q --bare -b stable ../remote.git");
    sandbox.sh("git remote add origin \"file://$OUT/remote.git\"");
    sandbox.unset("gate.test");
    sandbox.speckit(&format!("init --no-hooks --ci {service}")).ok().says("SPECKIT_AGENT_COMMAND");
    sandbox.commit();
    sandbox.sh("git push -qu origin stable");
    sandbox.unset("agentCommand");
    sandbox.env.insert("SPECKIT_AGENT_COMMAND".to_owned(), "sh \"$OUT/agent.sh\"".to_owned());
    sandbox
}

/// The last block of commands in the file. Those before it install programs and credentials.
fn work(sandbox: &Sandbox, path: &str) -> String {
    sandbox.read(path).rsplit_once(" |\n").unwrap().1.to_owned()
}

/// One commit, detached, and no branch.
fn checkout(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.sh(&format!(
        "git init -q ../{name} && cd ../{name} && git remote add origin \"file://$OUT/remote.git\"
         git fetch -q --depth 1 origin $(git ls-remote origin HEAD | cut -f1) && git checkout -q --detach FETCH_HEAD"
    ));
    sandbox.root.join(name)
}

fn start(sandbox: &Sandbox, folder: &Path, script: &str) -> Child {
    let mut worker = sandbox.command(folder, "sh");
    worker.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-ec", script]).spawn().unwrap()
}

fn skip_optional_steps(sandbox: &Sandbox) {
    sandbox.sh("git config --file .speckitconfig speckit.skip \"$(git config speckit.skip)\"");
    sandbox.commit();
    sandbox.sh("git push -q");
}

#[test]
fn workers_from_shallow_checkouts_do_each_step_once() {
    for (service, path) in [("github", GITHUB), ("gitlab", ".gitlab-ci.yml")] {
        let sandbox = published(service);
        sandbox.add_feature("002-search", TASKS);
        sandbox.add_feature("003-export", TASKS);
        skip_optional_steps(&sandbox);
        let folders = ["one", "two", "three"].map(|name| checkout(&sandbox, name));
        for worker in folders.map(|folder| start(&sandbox, &folder, &work(&sandbox, path))) {
            Ran::of(worker).ok();
        }
        assert_eq!(sandbox.calls().len(), 6, "{service}");
        sandbox.sh("git pull -q && git speckit sync && git speckit verify --check");
        assert_eq!((sandbox.sh("ls src | wc -l").trim(), sandbox.events("landed").len()), ("9", 3));
    }
}

#[test]
fn a_worker_goes_on_with_a_branch_that_left_the_base_before_its_checkout_begins() {
    let sandbox = published("github");
    skip_optional_steps(&sandbox);
    let step = "git speckit sync && git -c speckit.agentCommand=\"$SPECKIT_AGENT_COMMAND\" speckit step";
    sandbox.sh(&format!("{step}\nfor n in 1 2 3; do echo $n >>a.txt; git commit -qam more; done; git push -q"));
    Ran::of(start(&sandbox, &checkout(&sandbox, "one"), &work(&sandbox, GITHUB))).ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    sandbox.sh("git pull -q");
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn a_checkout_without_branches_asks_the_remote_for_its_base() {
    let sandbox = published("github");
    sandbox.set("agentCommand", "sh \"$OUT/agent.sh\"");
    sandbox.speckit_in(&checkout(&sandbox, "one"), "sync").ok();
    sandbox.speckit_in(&checkout(&sandbox, "two"), "run --all --land push").ok().says("landed on stable");
}

#[test]
fn a_pipeline_of_the_projects_own_is_not_edited() {
    let sandbox = Sandbox::feature();
    sandbox.write(".gitlab-ci.yml", "test:\n  script: make\n");
    sandbox.speckit("init --ci gitlab").ok().says("local: .gitlab/speckit.yml").says(".speckitconfig");
    assert_eq!(sandbox.read(".gitlab-ci.yml"), "test:\n  script: make\n");
    assert!(["run --all", "stage: .post"].iter().all(|text| sandbox.read(".gitlab/speckit.yml").contains(text)));
    sandbox.set("qaWorkflow", "qa.yml");
    sandbox.speckit("init --ci github").ok();
    assert!(sandbox.read(GITHUB).contains("actions: write"));
}

#[test]
fn actionlint_accepts_the_workflow_for_every_agent() {
    let Some(actionlint) = outside::program("actionlint") else { return };
    let sandbox = Sandbox::feature();
    sandbox.sh("git remote add origin https://github.com/acme/demo.git");
    for agent in git_speckit::runner::agent::names().map(|name| format!("--agent {name}")).chain([String::new()]) {
        sandbox.speckit(&format!("init --ci github {agent}")).ok().says("--land pr");
        sandbox.command(&sandbox.repo, actionlint.to_str().unwrap()).arg(GITHUB).finish().ok();
    }
}
