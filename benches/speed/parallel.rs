//! `run --jobs` with sleeping agents, against an ideal schedule that has no overhead.

use git_speckit::spec::layout::{Folder, Layout};
use git_speckit::spec::tasks;
use git_speckit::workflow::schedule::ready_assignments;
use git_speckit::workflow::{Docs, Feature};

use crate::corpus;
use crate::fixture::{Fixture, seed};
use crate::measure::{Sample, print_row, time, use_table};

const TASKS: usize = 24;
/// Each task sleeps for a number of seconds in this range, which is also its estimate.
const SECONDS: std::ops::RangeInclusive<u32> = 2..=6;

const AGENT: &str = r#"list=$SPECKIT_FEATURE_DIR/tasks.md; echo done >"$SPECKIT_TASKS.txt"
sed "s/\[ \] $SPECKIT_TASKS/[x] $SPECKIT_TASKS/" "$list" >"$list.new"; mv "$list.new" "$list"
exec sleep "$(sed -n "s/.*\] $SPECKIT_TASKS .*Estimate: \([0-9]*\)h.*/\1/p" "$list")""#;

pub fn run() {
    let mut random = fastrand::Rng::with_seed(seed());
    for jobs in [2, 4, 8] {
        let (fixture, list) = (Fixture::new(1000), random_graph(&mut random));
        let id = fixture.add_feature(1, 1, 0);
        fixture.write(&format!("specs/{id}/tasks.md"), &list);
        fixture.commit();
        time(&mut fixture.git(&fixture.repo, &["config", "speckit.agentCommand", AGENT]));
        let options = ["--land", "none", "--skip", "analyze,review,reflect", "--jobs", &jobs.to_string(), &id];
        let ours = time(fixture.speckit(&fixture.repo, &["run"]).args(options));
        let ideal = Sample { milliseconds: 1000.0 * ideal_length(list.as_bytes(), jobs), megabytes: 0.0 };
        print_row(
            &format!("`run --jobs {jobs}`, {TASKS} sleeping tasks"),
            "an ideal schedule",
            (ours, ideal),
            Some(1.15),
        );
    }
    speed_up_on_corpus();
}

fn random_graph(random: &mut fastrand::Rng) -> String {
    let task = |number: usize| {
        let needs: Vec<String> =
            (1..number).filter(|_| random.usize(..TASKS) < 2).map(|on| format!("T{on:03}")).collect();
        let needs = if needs.is_empty() { String::new() } else { format!(" (depends on {})", needs.join(", ")) };
        format!("- [ ] T{number:03} [P] Part {number} (Estimate: {}h){needs}\n", random.u32(SECONDS))
    };
    (1..=TASKS).map(task).collect()
}

/// The time that the open tasks take when each takes its estimate, the longest chain goes first, and
/// nothing else takes any time.
fn ideal_length(list: &[u8], jobs: usize) -> f64 {
    let folder = Folder { id: String::new(), path: String::new(), layout: Layout::Speckit };
    let mut feature = Feature::new(folder, Docs { tasks: tasks::parse(list), ..Docs::default() }, Default::default());
    let (mut now, mut running) = (0.0, Vec::<(f64, Vec<usize>)>::new());
    loop {
        let mut ready = ready_assignments(&feature, false, false);
        // What no worker can start is done as an ordinary step.
        if ready.is_empty() && running.is_empty() {
            ready.extend(feature.workable_tasks(false).first().map(|first| vec![*first]));
        }
        for own in ready {
            if running.len() < jobs && running.iter().all(|(_, other)| other[0] != own[0]) {
                running.push((now + own.iter().map(|&task| feature.graph().estimate(task)).sum::<f64>(), own));
            }
        }
        let Some(next) = running.iter().map(|(end, _)| *end).min_by(f64::total_cmp) else { return now };
        now = next;
        for task in running.extract_if(.., |(end, _)| *end == now).flat_map(|(_, own)| own) {
            let task = &mut feature.docs.tasks.tasks[task];
            (task.done, task.wired, task.verified) = (true, true, true);
        }
    }
}

/// What the same schedule gains on real task files, with all their tasks open again. Nothing is run.
fn speed_up_on_corpus() {
    let reopened = |bytes: Vec<u8>| {
        let keys: Vec<String> = tasks::parse(&bytes).tasks.into_iter().map(|task| task.key).collect();
        tasks::set_done(&bytes, &keys, false).ok().filter(|_| keys.len() > 3)
    };
    let read = |folder: &std::path::PathBuf| std::fs::read(folder.join("tasks.md")).unwrap();
    let lists: Vec<Vec<u8>> = corpus::features().iter().map(read).filter_map(reopened).collect();
    for jobs in [2, 4, 8].into_iter().filter(|_| !lists.is_empty()) {
        use_table("| Jobs | Real lists | Simulated speed-up, median | 90th percentile | Best |");
        let mut gains: Vec<f64> = lists
            .iter()
            .map(|list| ideal_length(list, 1) / ideal_length(list, jobs))
            .filter(|gain| gain.is_finite())
            .collect();
        gains.sort_by(f64::total_cmp);
        let [median, high, best] = [50, 90, 100].map(|percent| gains[(gains.len() - 1) * percent / 100]);
        println!("| {jobs} | {} | {median:.2}x | {high:.2}x | {best:.2}x |", gains.len());
    }
}
