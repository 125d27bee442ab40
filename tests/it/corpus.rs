//! Task files from public repositories, checked against the values that were counted for them.

use git_speckit::spec::tasks::{self, TaskFile};
use git_speckit::workflow::graph::Graph;

use serde_json::Value;

use crate::support::outside;
use crate::support::sandbox::Sandbox;

struct Row {
    path: String,
    /// Format, total, done, phases, first open phase and first open task.
    expected: Vec<String>,
    is_ambiguous: bool,
    bytes: Vec<u8>,
}

fn rows() -> Vec<Row> {
    let Some(corpus) = outside::corpus() else { return Vec::new() };
    let table = std::fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    let row = |line: &str| {
        let cells: Vec<String> = line.split('\t').map(str::to_owned).collect();
        let bytes = std::fs::read(corpus.join(&cells[0])).unwrap();
        Row { path: cells[0].clone(), expected: cells[1..7].to_vec(), is_ambiguous: cells[7] == "1", bytes }
    };
    table.lines().skip(1).map(row).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
fn every_unambiguous_file_is_counted_right() {
    let (Some(corpus), sandbox) = (outside::corpus(), Sandbox::empty()) else { return };
    let wrong = rows().into_iter().filter(|row| !row.is_ambiguous).filter_map(|row| {
        let report = sandbox.speckit_in(&corpus, &format!("tasks --json --file '{}'", row.path)).ok().json();
        let found = ["format", "total", "done", "phases", "first_open_phase", "first_open_task"]
            .map(|field| text(&report[field]));
        (found != row.expected[..]).then(|| format!("{}: {found:?}, not {:?}\n", row.path, row.expected))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn status_and_next_are_right_in_each_repository() {
    let Some(corpus) = outside::corpus() else { return };
    let rows = rows();
    let mut checked = 0;
    for entry in std::fs::read_dir(&corpus).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        let (sandbox, name) = (Sandbox::project(), entry.file_name().into_string().unwrap());
        sandbox.sh(&format!("cp -R '{}/.' .; chmod -R u+w .", entry.path().display()));
        sandbox.commit();
        sandbox.speckit("next").ok();
        let status = sandbox.json("status");
        for row in rows.iter().filter(|row| !row.is_ambiguous) {
            let Some(folder) =
                row.path.strip_prefix(&format!("{name}/")).and_then(|path| path.strip_suffix("/tasks.md"))
            else {
                continue;
            };
            let Some(feature) = status["features"].as_array().unwrap().iter().find(|feature| feature["path"] == folder)
            else {
                assert!(folder.contains("/archive/") || folder.starts_with("pastelsdd/"), "{} is not found", row.path);
                continue;
            };
            assert_eq!(
                [text(&feature["tasks"]["total"]), text(&feature["tasks"]["done"])],
                row.expected[1..3],
                "{}",
                row.path
            );
            let (next, first_open) = (sandbox.json(&format!("next '{folder}'")), &row.expected[5]);
            let first = text(&next["tasks"][0]);
            match (row.expected[1].as_str(), first_open.as_str()) {
                ("0", _) => assert_eq!(feature["state"], "todo", "{}", row.path),
                (_, "-") => assert_eq!((text(&feature["state"]), first), ("done".into(), "-".into()), "{}", row.path),
                // A Kiro parent stands for its children.
                _ => assert!(
                    first == *first_open || first.starts_with(&format!("{first_open}.")),
                    "{}: {next}",
                    row.path
                ),
            }
            checked += 1;
        }
    }
    assert!(checked > 70, "only {checked} features were found");
}

#[test]
fn every_task_can_be_ticked_and_unticked() {
    for Row { path, bytes, .. } in rows() {
        let keys = |file: &TaskFile| file.tasks.iter().map(|task| task.key.clone()).collect::<Vec<_>>();
        let before = keys(&tasks::parse(&bytes));
        for done in [true, false] {
            let after = tasks::parse(&tasks::set_done(&bytes, &before, done).unwrap());
            assert_eq!(keys(&after), before, "{path}");
            assert!(after.tasks.iter().all(|task| task.done == done), "{path}");
        }
    }
}

#[test]
fn every_file_has_a_graph_that_can_be_worked_through() {
    for Row { path, bytes, .. } in rows() {
        let mut file = tasks::parse(&bytes);
        file.tasks.iter_mut().for_each(|task| task.done = false);
        let graph = Graph::of(&file);
        assert_eq!(graph.problem(), None, "{path}");
        for wave in graph.waves(&file) {
            assert!(wave.iter().all(|&index| graph.is_ready(index, &file)), "{path}");
            for index in wave {
                let task = &mut file.tasks[index];
                (task.done, task.wired, task.verified) = (true, true, true);
            }
        }
        assert_eq!(file.first_open(), None, "{path}");
    }
}
