//! Any bytes can be read as a task file and ordered, and ticking changes nothing but the ticks.

#![no_main]

use git_speckit::spec::tasks::{self, TaskFile};
use git_speckit::workflow::graph::Graph;

fn keys(file: &TaskFile) -> Vec<String> {
    file.tasks.iter().map(|task| task.key.clone()).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tasks::parse(bytes);
    let graph = Graph::of(&file);
    let _ = (graph.waves(&file), graph.critical_path(&file), tasks::add(bytes, "One more"));
    for (index, task) in file.tasks.iter().enumerate() {
        let _ = (graph.waits_for(index, &file), file.text_of(task), file.own_text(index));
    }
    assert_eq!(tasks::set_done(bytes, &[], true).unwrap(), bytes);
    tasks::set_verified(bytes, &keys(&file), true).unwrap();
    for done in [true, false] {
        let edited = tasks::parse(&tasks::set_done(bytes, &keys(&file), done).unwrap());
        assert_eq!(keys(&edited), keys(&file));
        assert!(edited.tasks.iter().all(|task| task.done == done));
    }
});
