//! The edges that follow from where a task stands: after the phases before it, and after its
//! neighbours unless both are marked `[P]` and name different files.

use std::collections::HashMap;

use super::stated::ranks;
use super::workspaces::Homes;
use super::{files_named, is_complete};
use crate::spec::tasks::dependencies::Story;
use crate::spec::tasks::{Task, TaskFile};

/// Two groups of parallel tasks are joined by at most about this many edges. Past that, the rest of
/// the second group waits for one of its own instead, which keeps the count of edges linear.
const MOST_EDGES_BETWEEN_GROUPS: usize = 4096;
/// A group of this many tasks or fewer is always waited for directly.
const SMALL_GROUP: usize = 16;
/// Tasks cite these; they do not edit them.
pub const CITED_FILES: [&str; 6] =
    ["spec.md", "plan.md", "research.md", "data-model.md", "requirements.md", "design.md"];

pub fn add(
    file: &TaskFile,
    stories: &[Option<Story>],
    phases: &[usize],
    order: &[usize],
    homes: &Homes,
    edges: &mut [Vec<usize>],
) {
    let phase_rank = ranks(phases);
    let mut walk = Walk { file, homes, edges };
    // The last tasks of each phase, and the phases that no later one waits for yet.
    let mut exits: Vec<Vec<usize>> = vec![Vec::new(); phases.len()];
    let (mut loose_ends, mut shared): (Vec<usize>, Option<usize>) = (Vec::new(), None);
    let mut rest = order;
    for (rank, &phase) in phases.iter().enumerate() {
        let before: Vec<usize> = match &stories[phase] {
            Some(story) if story.is_independent => {
                let needs: Vec<usize> = story.needs.iter().copied().filter(|&on| phase_rank[on] < rank).collect();
                // A story after the shared phase has waited for it already.
                let is_covered =
                    needs.iter().any(|&on| shared.is_none_or(|shared| phase_rank[on] > phase_rank[shared]));
                needs.into_iter().chain(shared.filter(|_| !is_covered)).collect()
            }
            _ => std::mem::take(&mut loose_ends),
        };
        // A task that was put off for a later one runs with that one's phase.
        let length = rest.iter().position(|&index| phase_rank[file.tasks[index].phase] > rank).unwrap_or(rest.len());
        let (tasks, later) = rest.split_at(length);
        rest = later;
        for &index in tasks.iter().filter(|&&index| file.tasks[index].phase != phase) {
            walk.edges[index]
                .extend(exits[file.tasks[index].phase].iter().rev().take(MOST_EDGES_BETWEEN_GROUPS / tasks.len() + 1));
        }
        exits[phase] = walk.across(tasks, before.iter().flat_map(|&on| exits[on].iter().copied()).collect());
        loose_ends.retain(|end| !before.contains(end));
        loose_ends.push(phase);
        shared = if stories[phase].is_some() { shared } else { Some(phase) };
    }
}

struct Walk<'a> {
    file: &'a TaskFile,
    homes: &'a Homes<'a>,
    edges: &'a mut [Vec<usize>],
}

impl Walk<'_> {
    /// Links one phase's tasks, starting from `frontier`. Returns the tasks that stand for all of them.
    fn across(&mut self, tasks: &[usize], mut frontier: Vec<usize>) -> Vec<usize> {
        let homes = self.homes;
        for run in tasks.chunk_by(|&a, &b| homes.of(a).is_some() == homes.of(b).is_some()) {
            let mut exits: Vec<(Option<usize>, Vec<usize>)> = Vec::new();
            for (home, own) in homes.divide(run) {
                let shared = exits.iter().filter(|(other, _)| homes.comes_after(home, *other));
                let start = shared.flat_map(|(_, exits)| exits).chain(&frontier).copied().collect();
                exits.push((home, self.through(&own, start)));
            }
            frontier = exits.into_iter().flat_map(|(_, exits)| exits).collect();
        }
        if tasks.is_empty() { self.through(tasks, frontier) } else { frontier }
    }

    /// The same for tasks that run in file order.
    fn through(&mut self, tasks: &[usize], mut frontier: Vec<usize>) -> Vec<usize> {
        let file = self.file;
        frontier.sort_unstable();
        frontier.dedup();
        for group in tasks.chunk_by(|&a, &b| run_together(&file.tasks[a], &file.tasks[b])) {
            self.link(group, &frontier);
            let required = group.iter().copied().filter(|&index| !file.tasks[index].optional);
            if required.clone().any(|index| !is_complete(file, index)) {
                frontier.clear();
            } else if required.clone().next().is_some() {
                // A task ticked out of turn does not release those after it.
                let complete_tail = frontier.iter().rev().take_while(|&&index| is_complete(file, index)).count();
                frontier.truncate(frontier.len() - complete_tail);
            }
            frontier.extend(required);
        }
        frontier
    }

    fn link(&mut self, group: &[usize], frontier: &[usize]) {
        let file = self.file;
        let mut first_open = None;
        let mut last_to_name: HashMap<String, usize> = HashMap::new();
        for (position, &index) in group.iter().enumerate() {
            let is_affordable =
                frontier.len() <= SMALL_GROUP || (position + 1) * frontier.len() <= MOST_EDGES_BETWEEN_GROUPS;
            let is_open = super::remains(file, index);
            match first_open {
                Some(first) if !is_affordable => self.edges[index].push(first),
                _ if is_open || frontier.len() <= 4 * SMALL_GROUP && is_affordable => {
                    self.edges[index].extend(frontier)
                }
                _ => self.edges[index].extend(frontier.iter().take(SMALL_GROUP)),
            }
            first_open = first_open.or(is_open.then_some(index));
            let paths = if group.len() > 1 { files_named(file.own_text(index)) } else { Vec::new() };
            for path in paths.into_iter().filter(|path| !path.ends_with('/') && !CITED_FILES.contains(&path.as_str())) {
                let earlier = last_to_name.get(&path).copied();
                self.edges[index].extend(earlier);
                if is_open || !file.tasks[index].optional && earlier.is_none_or(|earlier| is_complete(file, earlier)) {
                    last_to_name.insert(path, index);
                }
            }
        }
    }
}

fn run_together(a: &Task, b: &Task) -> bool {
    a.parallel && b.parallel && a.section == b.section && (b.expects_failure || !a.expects_failure)
}
