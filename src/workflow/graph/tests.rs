use super::*;
use crate::spec::tasks::parse;

/// Reads a file in which a line that starts with `.` is an open box, and one with `x` a ticked box.
fn read(text: &str) -> (TaskFile, Graph) {
    let file = parse(format!("\n{text}").replace("\n.", "\n- [ ]").replace("\nx ", "\n- [x] ").as_bytes());
    let graph = Graph::of(&file);
    (file, graph)
}

fn names(file: &TaskFile, tasks: &[usize]) -> String {
    tasks.iter().map(|&index| file.tasks[index].id.as_str()).collect::<Vec<_>>().join(" ")
}

fn assert_waves(text: &str, expected: &str) {
    let (file, graph) = read(text);
    let waves: Vec<_> = graph.waves(&file).iter().map(|wave| names(&file, wave)).collect();
    assert_eq!((waves.join(" | ").as_str(), graph.problem()), (expected, None), "{text}");
}

#[test]
fn file_order_holds_except_between_parallel_neighbours() {
    assert_waves(". T1\n. T2 [P]\n. T3 [P]\n. T4", "T1 | T2 T3 | T4");
    assert_waves(". T1 [P] a.rs, per spec.md\n. T2 [P] b.rs, per spec.md\n. T3 [P] `a.rs`", "T1 T2 | T3");
    assert_waves("## A\n. T1 [P]\n. T2 [P]\n## B\n. T3 [P]", "T1 T2 | T3");
    assert_waves(". T1 [P] Write failing tests\n. T2 [P] Implement it", "T1 | T2");
    assert_waves("## A\n. T1\nx T2\n## B\nx T3\n. T4", "T1 | T4");
    assert_waves(". T1 [P] a.rs\nx T2 [P] a.rs\n. T3 [P] a.rs", "T1 | T3");
}

#[test]
fn a_parent_waits_for_its_required_children() {
    assert_waves(". 1. a\n. 1.1 b\n.* 1.2 c\n. 1.3 d\n. 2. e\n  - _Depends: 1.2_", "1.1 | 1.3 | 1 | 2");
    assert_waves(". 1. a (depends on 2)\n. 1.1 b (depends on 1)\n. 2. c", "2 | 1.1 | 1");
}

#[test]
fn dependencies_are_read_as_people_write_them() {
    for (third, section) in [
        ("*(depends on T001, T002)*", ""),
        ("x. Depends on T1 (models) and T2.", ""),
        ("（依賴 T002）", ""),
        ("runs after T001-T002", ""),
        ("\n  - **Dependencies**:\n    - T001\n    - T002", ""),
        ("", "T001, T002 → T003"),
        ("", "```\nT002 (models) ──┬──> T003\n```"),
        ("", "- T003 depends on T001–T002"),
        ("", "1. T002 must complete before T003"),
        ("", "- In order: T002 blocks T003"),
    ] {
        let text = format!(". T001 [P]\n. T002 [P]\n. T003 [P] {third}\n## Dependencies\n{section}");
        assert_waves(&text, "T001 T002 | T003");
    }
}

#[test]
fn a_stated_dependency_on_a_later_task_beats_file_order() {
    assert_waves(". T1\n. T2 (depends on T4)\n. T3\n. T4\n. T5", "T1 | T3 | T4 | T2 | T5");
    assert_waves("## A\n. T1\n## B\n. T2\n## Dependencies\n- T2 blocks T1", "T2 | T1");
}

#[test]
fn loose_prose_neither_reorders_nor_fails() {
    for remark in [
        "tidy after T2",
        "check that T5 depends on T9",
        "(depends on T9 from billing)",
        "depends on 2.1",
        "no dependency on T2",
    ] {
        assert_waves(&format!(". T1 {remark}\n. T2 (depends on T1)"), "T1 | T2");
    }
    assert_waves(". T1\n. T2\n## Dependencies\nOr try T2 → T1 → T7", "T1 | T2");
    assert_waves("- ✅ T1 a\n\n. T2 (depends on T1)", "T2");
    assert_waves("x T1 (depends on T9)\n. T2", "T2");
}

#[test]
fn a_cycle_or_unknown_id_is_shown_and_left_out() {
    for (text, expected) in [
        (
            ". T1 (depends on T3)\n. T2 (depends on T1)\n. T3 (depends on T2)",
            "dependency cycle on line 2: T1 -> T3 -> T2 -> T1",
        ),
        (". T1\n. T2\n. T3\n## Dependencies\nT1 → T2 → T1", "dependency cycle on line 6: T1 -> T2 -> T1"),
        (". T1\n. T2\n  - Depends on: T9\n. T3", "unknown dependency on line 4: T2 -> T9, which is not a task"),
    ] {
        let (file, graph) = read(text);
        assert_eq!(graph.problem().unwrap().to_string(), expected);
        assert_eq!(graph.waves(&file), [[0], [1], [2]]);
    }
}

#[test]
fn stories_run_side_by_side_when_the_file_says_so() {
    let phases = "## Phase 1: Setup\n. T1\n## Phase 2: User Story 1\n. T2\n## Phase 3: US2\n. T3\n\
                  ## Phase 4: Export\n. T4 [US3]\n## Phase 5: Polish\n. T5\n## Dependencies\n";
    let (serial, together) = ("T1 | T2 | T3 | T4 | T5", "T1 | T2 T3 T4 | T5");
    for (section, expected) in [
        ("", serial),
        ("- Stories are independently testable", serial),
        ("- US2: T3 can run in parallel", serial),
        ("- User stories can proceed in parallel\n- US2 (P2): After Setup - May integrate with US1", together),
        ("- US1, US2 and US3 are independent", together),
        (
            "- **US2 (T3)**: Depends on Phase 1, independent of US1\n- Phase 4 depends on Phase 2",
            "T1 | T2 T3 | T4 | T5",
        ),
        (
            "- Stories can run in parallel\n- User Story 3: Can start after Setup - builds on US2",
            "T1 | T2 T3 | T4 | T5",
        ),
        ("- Stories can run in parallel\n- US3 depends on all previous stories", "T1 | T2 T3 | T4 | T5"),
        ("- Stories can run in parallel\n- US1 → US2/US3", "T1 | T2 | T3 T4 | T5"),
        ("- Stories can run in parallel\n- US1 is the core; US2/US3 depend on US1", "T1 | T2 | T3 T4 | T5"),
        ("- Stories can run in parallel\n- US3: Extends US2 but is independently testable", "T1 | T2 T3 | T4 | T5"),
        ("- US1 depends on US2", "T1 | T3 | T2 | T4 | T5"),
    ] {
        assert_waves(&format!("{phases}{section}"), expected);
    }
}

#[test]
fn only_their_bullets_order_status_blocks() {
    let block = |id, verified, needs| {
        format!(
            "## Phase {id}\n### T-{id}: after T-1\n- Status: done\n- **Wired**: yes\n- Verified: {verified}\n- **Dependencies**: {needs}\n"
        )
    };
    let text =
        [block(1, "no", "T-3"), block(2, "no", "none (blocks T-1)"), block(3, "no", "T-4"), block(4, "yes", "none")]
            .concat();
    assert_waves(&text, "T-2 T-3 | T-1");
}

#[test]
fn the_critical_path_follows_the_estimates() {
    let (file, graph) = read("x T0\n. T1 [P]\n. T2 [P] (5h)\n. T3 [P] (depends on T1)\n. T4");
    assert_eq!(names(&file, &graph.critical_path(&file)), "T2 T4");
    assert_eq!([1, 2, 4].map(|index| graph.chain_length(index)), [3.0, 6.0, 1.0]);
    assert_eq!([0, 1, 3].map(|index| graph.is_ready(index, &file)), [false, true, false]);
    assert_eq!(graph.waits_for(3, &file), [1]);
}

#[test]
fn the_strategy_suits_the_shape_of_what_is_left() {
    for (text, expected) in [
        ("## A\nx T1\n## B\n. T2\n. T3\n. T4", Strategy::SingleSession),
        (". T1\n. T2\n. T3\n. T4", Strategy::SpecAsTeam),
        ("## US1\n. T1\n## US2\n. T2\n## Dependencies\nThe stories are independent.", Strategy::Parallel),
        ("## A\n. T1\n## B\n. T2", Strategy::Phased),
    ] {
        let (file, graph) = read(text);
        assert_eq!(graph.strategy(&file).0, expected, "{text}");
        assert_eq!(expected.name().parse::<Strategy>().unwrap(), expected);
    }
}

#[test]
fn big_parallel_phases_have_few_edges() {
    let phase = |number: usize| {
        (0..2500).fold(format!("## {number}\n"), |text, task| text + &format!(". T{number}{task:04} [P]\n"))
    };
    let (file, graph) = read(&(1..=4).map(phase).collect::<String>());
    assert!(graph.edges.iter().map(Vec::len).sum::<usize>() < 3 * file.tasks.len());
    assert_eq!(graph.waves(&file)[0].len(), 2500);
    assert!(graph.waves(&file).concat().is_sorted_by_key(|&index| file.tasks[index].phase));
}

#[test]
fn every_random_file_can_be_finished_in_order() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..25);
        let needs: Vec<Option<usize>> =
            (0..count).map(|_| (random.u8(..4) == 0).then(|| random.usize(..count))).collect();
        let mut text = String::new();
        for (index, need) in needs.iter().enumerate() {
            let mut pick = |options: &[&'static str]| options[random.usize(..options.len())];
            text += pick(&["", "", "", "", "## Shared\n", "## US1\n", "## US2\n", "## US3\n"]);
            text += &format!("{} T{index} {}", pick(&[".", ".", ".", "x", ".*"]), pick(&["", "[P]", "[P] a.rs"]));
            text += &need.map_or("\n".to_owned(), |on| format!(" (depends on T{on})\n"));
        }
        text += ["", "## Dependencies\nStories run in parallel\n- US1 needs US3\n- US3 needs US2"][random.usize(..2)];
        let (mut file, graph) = read(&text);
        for &index in graph.order() {
            assert_eq!(graph.is_ready(index, &file), !file.tasks[index].done, "{text}");
            let is_kept =
                needs[index].is_none_or(|on| file.tasks[on].optional || graph.depends_on(index).contains(&on));
            assert!(is_kept || graph.problem().is_some() || file.tasks[index].done, "{text}");
            file.tasks[index].done = !file.tasks[index].optional || file.tasks[index].done;
        }
        assert!(file.first_open().is_none(), "{text}");
    }
}
