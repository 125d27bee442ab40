//! Task files from public repositories, checked against the values that were counted for them.

use git_speckit::spec::layout::Layout;
use git_speckit::spec::tasks::{self, TaskFile};
use git_speckit::workflow::graph::Graph;

use crate::support::outside;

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

fn counted(path: &str, file: &TaskFile) -> Vec<String> {
    let open = file.first_open();
    vec![
        Layout::of_file(path, file).name().to_owned(),
        file.tasks.len().to_string(),
        file.done_count().to_string(),
        file.phases.len().to_string(),
        open.map_or("-".to_owned(), |task| (task.phase + 1).to_string()),
        open.map_or("-".to_owned(), |task| task.id.clone()),
    ]
}

#[test]
fn every_unambiguous_file_is_counted_right() {
    let wrong = rows().into_iter().filter(|row| !row.is_ambiguous).filter_map(|row| {
        let found = counted(&row.path, &tasks::parse(&row.bytes));
        (found != row.expected).then(|| format!("{}: {found:?}, not {:?}\n", row.path, row.expected))
    });
    assert_eq!(wrong.collect::<String>(), "");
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
