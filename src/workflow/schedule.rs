//! Which tasks can be done beside each other now, and which of them first.

use std::collections::HashSet;

use super::Feature;
use crate::spec::tasks::TaskFile;

/// `first` with the `open` tasks that have to pass the gates together with it: tests that are meant
/// to fail go with everything up to the end of the phase that makes them pass.
pub fn with_partners(file: &TaskFile, open: &[usize], first: usize) -> Vec<usize> {
    let mut chosen = vec![first];
    if file.tasks[first].expects_failure {
        let later = open.iter().copied().filter(|index| *index > first);
        let passing = later.clone().find(|index| !file.tasks[*index].expects_failure);
        let phase = passing.map(|index| file.tasks[index].phase);
        chosen.extend(later.filter(|index| phase.is_none_or(|phase| file.tasks[*index].phase <= phase)));
    }
    chosen
}

/// The tasks that whoever takes the one at `first` does in one step. An optional task goes alone.
pub fn assignment(feature: &Feature, first: usize) -> Vec<usize> {
    let (file, task) = (&feature.docs.tasks, &feature.tasks()[first]);
    let open = if task.expects_failure && !task.optional { feature.workable_tasks(false) } else { Vec::new() };
    with_partners(file, &open, first)
}

/// The assignments whose dependencies are all done, the one with the longest chain behind it first.
/// With `whole_epics`, nothing in a phase starts while it depends on any task of an unfinished phase.
pub fn ready_assignments(feature: &Feature, with_optional: bool, whole_epics: bool) -> Vec<Vec<usize>> {
    let (file, graph, workable) = (&feature.docs.tasks, feature.graph(), feature.workable_tasks(with_optional));
    let mut is_settled = vec![false; file.tasks.len()];
    for &index in graph.order() {
        let task = &file.tasks[index];
        // A task that waits for a person holds nothing up, as in a serial run, but what it waits for does.
        let is_left = !file.status_blocks && feature.state.progress.needs_person.contains_key(&task.key);
        is_settled[index] =
            file.is_complete(task) || is_left && graph.depends_on(index).iter().all(|&on| is_settled[on]);
    }
    let epics = if whole_epics { graph.epics(file) } else { Vec::new() };
    let is_held_back =
        |index: usize| epics.iter().any(|epic| epic.phase == file.tasks[index].phase && !epic.depends_on.is_empty());
    let (mut assigned, mut ready) = (HashSet::new(), Vec::new());
    for &first in &workable {
        if assigned.contains(&first) {
            continue;
        }
        let tasks = assignment(feature, first);
        assigned.extend(tasks.iter().copied());
        let mut needed = tasks.iter().flat_map(|&index| graph.depends_on(index));
        let is_summed_up = |on: usize| tasks.iter().any(|&own| file.tasks[own].parent == Some(on));
        if !is_held_back(first)
            && needed.all(|&on| is_settled[on] || tasks.binary_search(&on).is_ok() || is_summed_up(on))
        {
            ready.push(tasks);
        }
    }
    let priority = |tasks: &[usize]| file.tasks[tasks[0]].priority.unwrap_or(u8::MAX);
    let chain = |tasks: &[usize]| tasks.iter().map(|&index| graph.chain_length(index)).fold(0.0, f64::max);
    ready.sort_by(|one, other| chain(other).total_cmp(&chain(one)).then(priority(one).cmp(&priority(other))));
    ready
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Workspace;
    use crate::spec::layout::{Folder, Layout};
    use crate::workflow::{Docs, Monorepo};

    fn feature(text: &str) -> Feature {
        let folder = Folder { id: "a".into(), path: "specs/a".into(), layout: Layout::Speckit };
        let docs = Docs { tasks: crate::spec::tasks::parse(text.as_bytes()), ..Docs::default() };
        Feature::new(folder, docs, Default::default())
    }

    fn ready(feature: &Feature) -> String {
        let ids = |tasks: Vec<usize>| {
            tasks.iter().map(|&index| feature.tasks()[index].id.as_str()).collect::<Vec<_>>().join("+")
        };
        ready_assignments(feature, false, false).into_iter().map(ids).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_longest_chain_goes_first_and_failing_tests_go_with_their_code() {
        for (text, expected) in [
            ("- [ ] T1 [P] a\n- [ ] T2 [P] b\n- [ ] T3 [P] c (depends on T2)\n", "T2 T1"),
            ("- [ ] T1 [P] a (1h)\n- [ ] T2 [P] b (3h)\n", "T2 T1"),
            ("- [x] T1 a\n- [ ] T2 b\n- [ ] T3 c\n", "T2"),
            ("## Phase 1\n- [ ] T1 Write a failing test\n- [ ] T2 Code\n## Phase 2\n- [ ] T3 More\n", "T1+T2"),
        ] {
            assert_eq!(ready(&feature(text)), expected, "{text}");
        }
    }

    #[test]
    fn a_blocked_task_holds_up_what_depends_on_it_and_one_for_a_person_does_not() {
        let mut feature = feature("- [ ] T1 [P] a\n- [ ] T2 [P] b\n- [ ] T3 [P] c (depends on T1)\n");
        let entry = (feature.tasks()[0].key.clone(), String::new());
        feature.state.progress.needs_person.extend([entry.clone()]);
        assert_eq!(ready(&feature), "T2 T3");
        feature.state.progress.needs_person.clear();
        feature.state.progress.blocked_tasks.extend([entry]);
        assert_eq!(ready(&feature), "T2");
    }

    #[test]
    fn workspaces_go_side_by_side_after_the_packages_that_they_share() {
        let workspace = |name: &str, uses: &str| Workspace {
            name: name.into(),
            path: format!("p/{name}"),
            uses: vec![uses.into()],
            gates: Vec::new(),
        };
        for (text, expected) in [
            ("- [ ] T1 p/web/a.js\n- [ ] T2 p/web/b.js\n- [ ] T3 p/api/a.js\n", "T1 T3"),
            ("- [ ] T1 [P] p/web/a.js\n- [ ] T2 [P] p/web/b.js\n- [ ] T3 in p/api\n", "T1 T2 T3"),
            ("- [ ] T1 p/web/a.js\n- [ ] T2 p/core/a.js\n- [ ] T3 p/docs/a.md\n", "T2 T3"),
            ("- [ ] T1 p/web/a.js\n- [ ] T2 p/core/a.js (depends on T1)\n- [ ] T3 p/docs/a.md\n", "T1"),
            ("- [ ] T1 p/web/a.js\n- [ ] T2 README.md\n- [ ] T3 p/api/a.js\n", "T1"),
        ] {
            let mut feature = feature(text);
            let all = [("web", "core"), ("api", "core"), ("core", ""), ("docs", "")];
            feature.place_in(Monorepo::new(all.map(|(name, uses)| workspace(name, uses)).to_vec()));
            assert_eq!(ready(&feature), expected, "{text}");
        }
    }
}
