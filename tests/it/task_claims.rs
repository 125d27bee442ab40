//! Agents that drive themselves, each with a task of its own.

use std::path::{Path, PathBuf};

use crate::parallel::{BRANCH, FAN, committed, with_tasks};
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS_PATH};
use crate::support::team::{Team, Transport};

fn do_task(sandbox: &Sandbox, worktree: &Path, task: &str) {
    let script =
        format!(r"echo {task} >{task}.txt; sed 's/\[ \] {task}/[x] {task}/' {TASKS_PATH} >new; mv new {TASKS_PATH}");
    sandbox.sh_in(worktree, &script);
}

fn claimed(ran: Ran) -> (String, PathBuf) {
    let json = ran.ok().json();
    (json["tasks"][0].as_str().unwrap().to_owned(), json["worktree"].as_str().unwrap().into())
}

#[test]
fn each_agent_gets_a_ready_task_and_a_worktree_of_its_own() {
    let sandbox = with_tasks(FAN);
    sandbox.set("unit", "task");
    let asking = [(); 3].map(|()| sandbox.spawn("next --claim --json"));
    let mut agents = asking.map(|child| claimed(Ran::of(child)));
    agents.sort();
    assert_eq!(agents.each_ref().map(|(task, _)| task.as_str()), ["T001", "T002", "T003"]);
    sandbox.speckit("next --claim").exits(4);

    agents.iter().for_each(|(task, worktree)| do_task(&sandbox, worktree, task));
    for child in agents.each_ref().map(|(_, worktree)| sandbox.spawn_in(worktree, "done")) {
        Ran::of(child).ok();
    }
    let (last, worktree) = claimed(sandbox.speckit_in(&agents[1].1, "next --claim --json"));
    assert_eq!((last.as_str(), &worktree), ("T004", &agents[1].1));
    do_task(&sandbox, &worktree, &last);
    sandbox.speckit_in(&worktree, "done").ok();
    assert_eq!(committed(&sandbox), "T001 T002 T003 T004");
    assert_eq!(sandbox.gate_runs(), 5);

    sandbox.speckit("land").ok();
    assert_eq!(sandbox.sh("git worktree list | grep -c worker || true; git branch --list 'task/*'"), "0");
}

#[test]
fn a_task_claimed_in_any_worktree_is_integrated_around_the_users_files() {
    let sandbox = with_tasks(FAN);
    sandbox.sh("git worktree add -q -b mine ../one && git worktree add -q --detach ../two");
    let [one, two] = ["one", "two"].map(|name| sandbox.root.join(name));
    sandbox.sh_in(&one, "git commit -q --allow-empty -m own; echo private >notes.txt");
    sandbox.speckit_in(&one, "claim 001 T001").ok().says("Switched to task/001-notes/T001");
    sandbox.speckit_in(&two, "claim 001 T002").ok();
    for (worktree, task) in [(&one, "T001"), (&two, "T002")] {
        do_task(&sandbox, worktree, task);
        sandbox.sh_in(worktree, &format!("echo {task} >>a.txt"));
    }
    sandbox.speckit_in(&two, "done").ok();
    sandbox.speckit_in(&one, "done").exits(3).says("conflicts with a task that got in first, in a.txt");
    sandbox.speckit_in(&one, "done").exits(3).says("a.txt still has conflict markers");
    sandbox.sh_in(&one, "grep -v '^[<=>]' a.txt >new; mv new a.txt");
    sandbox.speckit_in(&one, "done").ok();

    assert_eq!(committed(&sandbox), "T001 T002");
    assert_eq!(
        sandbox.sh(&format!("git show {BRANCH}:a.txt | tail -2 | xargs; git log -1 --format=%s mine")),
        "T002 T001\nown"
    );
    assert_eq!(sandbox.sh_in(&one, "git status --short"), "?? notes.txt");
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --short"), "");
    assert_eq!(sandbox.json("tasks")["done"], 2);
}

#[test]
fn the_work_of_a_released_task_goes_to_whoever_takes_it_next() {
    let sandbox = with_tasks(FAN);
    sandbox.set("unit", "task");
    let (_, worktree) = claimed(sandbox.speckit("next --claim --json"));
    sandbox.sh_in(&worktree, "echo half >half.txt");
    sandbox.speckit_in(&worktree, "release").ok();
    let (task, worktree) = claimed(sandbox.speckit("next --claim --json"));
    do_task(&sandbox, &worktree, &task);
    sandbox.speckit_in(&worktree, "done").ok();
    assert_eq!(sandbox.sh(&format!("git show {BRANCH}:half.txt")), "half");
}

#[test]
fn tasks_that_are_claimed_in_different_clones_all_reach_the_branch() {
    let team = Team::of(with_tasks(FAN), Transport::Path);
    team.sandbox.set("unit", "task");
    let clones = ["a", "b", "c"].map(|name| team.join(name));
    let agents = clones.each_ref().map(|clone| claimed(clone.speckit("next --claim --json")));
    assert_eq!(agents.each_ref().map(|(task, _)| task.as_str()), ["T001", "T002", "T003"]);
    for (task, worktree) in &agents {
        do_task(&team.sandbox, worktree, task);
        team.sandbox.speckit_in(worktree, "done").ok();
    }
    clones[0].speckit("run --land push").ok();
    assert_eq!(team.sandbox.calls(), ["implement T004"]);
    assert_eq!(team.remote().sh("git ls-tree --name-only main | grep -c ^T00"), "3");
    assert_eq!(team.join("fresh").accepted().len(), 4);
}
