//! The same question to other tools: what can be worked on? Each gets the same tasks in its own format.

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::measure::{Sample, median, time, use_table};

const TASKS_PER_FEATURE: usize = 50;

struct Peer {
    name: &'static str,
    program: &'static str,
    /// Whether it answers for all features, or for one.
    covers_all: bool,
    /// Writes the project, and returns the command line to time.
    set_up: fn(&Fixture, &[Task]) -> Vec<String>,
}

const PEERS: [Peer; 4] = [
    Peer { name: "Spec Kit's prerequisites check", program: "specify", covers_all: false, set_up: spec_kit },
    Peer { name: "Backlog.md `task list`", program: "backlog", covers_all: true, set_up: backlog },
    Peer { name: "Task Master `next`", program: "task-master", covers_all: true, set_up: task_master },
    Peer { name: "OpenSpec `list`", program: "openspec", covers_all: true, set_up: openspec },
];

struct Task {
    feature: String,
    title: String,
    is_done: bool,
    /// The first of its feature waits for nothing, and each other for the one before.
    is_first: bool,
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// With telemetry and update checks off, so that no time goes to the network.
fn command(fixture: &Fixture, line: &[String]) -> Command {
    let mut command = fixture.command(&fixture.repo, &line[0], &[]);
    command.args(&line[1..]).envs([("DO_NOT_TRACK", "1"), ("CI", "1"), ("TASKMASTER_SKIP_AUTO_UPDATE", "1")]);
    command
}

fn backlog(fixture: &Fixture, tasks: &[Task]) -> Vec<String> {
    let settings = "project_name: Bench\nstatuses: [\"To Do\", \"In Progress\", \"Done\"]\n";
    fixture.write("backlog/config.yml", &format!("{settings}remote_operations: false\ncheck_active_branches: false\n"));
    for (id, Task { title, is_done, is_first, .. }) in (1..).zip(tasks) {
        let status = if *is_done { "Done" } else { "To Do" };
        let needs = if *is_first { String::new() } else { format!("TASK-{}", id - 1) };
        let fields = format!("id: TASK-{id}\ntitle: {title}\nstatus: {status}\ndependencies: [{needs}]\n");
        fixture.write(&format!("backlog/tasks/task-{id} - Task.md"), &format!("---\n{fields}---\n"));
    }
    [words("backlog task list --plain --status"), vec!["To Do".to_owned()]].concat()
}

fn task_master(fixture: &Fixture, tasks: &[Task]) -> Vec<String> {
    let task = |(id, task): (usize, &Task)| {
        json!({
            "id": id, "title": task.title, "description": "Do it.", "priority": "medium", "subtasks": [],
            "status": if task.is_done { "done" } else { "pending" },
            "dependencies": Vec::from_iter((!task.is_first).then(|| id - 1)),
        })
    };
    let tasks: Vec<Value> = (1..).zip(tasks).map(task).collect();
    fixture.write(".taskmaster/tasks/tasks.json", &json!({"master": {"tasks": tasks}}).to_string());
    fixture.write(".taskmaster/config.json", &json!({"global": {"anonymousTelemetry": false}}).to_string());
    words("task-master next")
}

fn openspec(fixture: &Fixture, tasks: &[Task]) -> Vec<String> {
    for change in tasks.chunk_by(|one, other| one.feature == other.feature) {
        let line =
            |(n, task): (usize, &Task)| format!("- [{}] 1.{n} {}\n", if task.is_done { 'x' } else { ' ' }, task.title);
        let (folder, list) = (format!("openspec/changes/c{}", change[0].feature), (1..).zip(change).map(line));
        fixture.write(&format!("{folder}/tasks.md"), &format!("## 1. Work\n\n{}", list.collect::<String>()));
        fixture.write(&format!("{folder}/proposal.md"), "## Why\n\nIt is needed.\n");
    }
    words("openspec list --json")
}

fn spec_kit(fixture: &Fixture, tasks: &[Task]) -> Vec<String> {
    fixture.add_features(tasks.len() / TASKS_PER_FEATURE);
    let init = "specify init --here --force --non-interactive --ignore-agent-tools --script sh --integration claude";
    time(&mut command(fixture, &words(init)));
    let chosen = json!({"feature_directory": format!("specs/{}", tasks[0].feature)});
    fixture.write(".specify/feature.json", &chosen.to_string());
    words("bash .specify/scripts/bash/check-prerequisites.sh --json --require-tasks --include-tasks")
}

fn tasks_of(fixture: &Fixture, ids: &[String]) -> Vec<Task> {
    let of_feature = |feature: &String| {
        let list = std::fs::read(fixture.repo.join(format!("specs/{feature}/tasks.md"))).unwrap();
        let tasks = git_speckit::spec::tasks::parse(&list).tasks.into_iter().enumerate();
        let feature = feature.clone();
        tasks.map(move |(at, it)| Task {
            feature: feature.clone(),
            title: it.title,
            is_done: it.done,
            is_first: at == 0,
        })
    };
    ids.iter().flat_map(of_feature).collect()
}

fn typical(rounds: usize, mut command: Command) -> Sample {
    median((0..=rounds).map(|_| time(&mut command)).skip(1).collect())
}

pub fn run() {
    let (present, absent): (Vec<&Peer>, Vec<&Peer>) = PEERS.iter().partition(|peer| which::which(peer.program).is_ok());
    absent.iter().for_each(|peer| eprintln!("Skipped {}: `{}` is not on PATH", peer.name, peer.program));
    for features in [2, 200] {
        let ours = Fixture::new(100);
        let ids = ours.add_features(features);
        ours.commit();
        let tasks = tasks_of(&ours, &ids);
        for peer in &present {
            let fixture = Fixture::new(100);
            let line = (peer.set_up)(&fixture, &tasks);
            fixture.commit();
            let theirs = typical(3, command(&fixture, &line));
            let own = |args: &[&str]| typical(31, ours.speckit(&ours.repo, args)).milliseconds;
            let (name, own) = match peer.covers_all {
                true => {
                    ("the slower of `status` and `tasks --ready`", own(&["status"]).max(own(&["tasks", "--ready"])))
                }
                false => ("`next FEATURE`", own(&["next", &ids[0]])),
            };
            use_table("| Tasks | Peer | Its ms | Its MB | Ours | Our ms | Faster by |");
            let (count, Sample { milliseconds, megabytes }) = (tasks.len(), theirs);
            let factor = milliseconds / own;
            println!(
                "| {count} | {} | {milliseconds:.0} | {megabytes:.0} | {name} | {own:.1} | {factor:.0}x |",
                peer.name
            );
        }
    }
}
