//! The edges that a file states, freed of cycles, and an order of the tasks that honours them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Problem, is_complete};
use crate::spec::tasks::TaskFile;
use crate::spec::tasks::dependencies::{Dependencies, Need};

/// How many of a parent's dependencies its children take over.
const MOST_INHERITED: usize = 64;

pub struct Stated {
    pub edges: Vec<Vec<usize>>,
    pub order: Vec<usize>,
    pub problem: Option<Problem>,
}

/// The phases in file order, except that a story comes after the stories it needs.
pub fn phase_order(said: &Dependencies) -> Vec<usize> {
    let mut edges: Vec<Vec<usize>> =
        said.stories.iter().map(|story| story.iter().flat_map(|story| story.needs.iter().copied()).collect()).collect();
    // These come from loose prose, so a circle among them is a misreading and not the author's error.
    break_cycles(&mut edges, |_| {});
    sorted(&edges, |phase| phase)
}

pub fn edges(file: &TaskFile, said: &Dependencies, phases: &[usize]) -> Stated {
    let needs = with_family(file, &said.needs);
    let mut edges: Vec<Vec<usize>> =
        needs.iter().map(|needs| needs.iter().filter(|need| need.is_stated).map(|need| need.on).collect()).collect();
    let id = |index: usize| file.tasks[index].id.clone();
    let mut problem = None;
    break_cycles(&mut edges, |cycle| {
        let (last, first) = (cycle[cycle.len() - 1], cycle[0]);
        if problem.is_none() && !is_complete(file, last) {
            let line = needs[last].iter().find(|need| need.on == first).map_or(0, |need| need.line);
            problem = Some(Problem::Cycle { chain: [last].iter().chain(cycle).copied().map(id).collect(), line });
        }
    });
    let has_work = (0..edges.len()).any(|index| !is_complete(file, index));
    let unknown = said.unknown.iter().find(|unknown| unknown.task.map_or(has_work, |task| !is_complete(file, task)));
    let problem = problem.or(unknown.map(|unknown| Problem::UnknownId {
        task: unknown.task.map(id),
        id: unknown.id.clone(),
        line: unknown.line,
    }));

    let phase_rank = ranks(phases);
    let order = sorted(&edges, |index| phase_rank[file.tasks[index].phase]);
    let rank = ranks(&order);
    for (index, needs) in needs.iter().enumerate() {
        edges[index]
            .extend(needs.iter().filter(|need| !need.is_stated && rank[need.on] < rank[index]).map(|need| need.on));
    }
    Stated { edges, order, problem }
}

/// Where each item is in `order`.
pub fn ranks(order: &[usize]) -> Vec<usize> {
    let mut ranks = vec![0; order.len()];
    for (rank, &item) in order.iter().enumerate() {
        ranks[item] = rank;
    }
    ranks
}

/// Adds that a parent waits for its required children, and a child for what its parent waits for.
fn with_family(file: &TaskFile, said: &[Vec<Need>]) -> Vec<Vec<Need>> {
    let tasks = &file.tasks;
    let mut last_descendant: Vec<usize> = (0..tasks.len()).collect();
    for (index, parent) in (0..tasks.len()).rev().filter_map(|index| Some((index, tasks[index].parent?))) {
        last_descendant[parent] = last_descendant[parent].max(last_descendant[index]);
    }
    let is_within = |outer: usize, inner: usize| outer < inner && inner <= last_descendant[outer];
    let mut needs = said.to_vec();
    for (index, task) in tasks.iter().enumerate() {
        // An optional task holds nothing up, and a parent cannot finish before its child.
        needs[index].retain(|need| !tasks[need.on].optional && !is_within(need.on, index));
        if let Some(parent) = task.parent {
            let outside = needs[parent].iter().take(MOST_INHERITED).filter(|need| !is_within(parent, need.on));
            let inherited: Vec<Need> = outside.copied().collect();
            needs[index].extend(inherited);
        }
    }
    for (index, task) in tasks.iter().enumerate().filter(|(_, task)| !task.optional) {
        if let Some(parent) = task.parent {
            needs[parent].push(Need { on: index, is_stated: true, line: task.line });
        }
    }
    needs
}

/// Removes the edge that closes each cycle, after showing the cycle to `found`. The search starts from
/// the end, so that the edge to go is one that points down the file.
fn break_cycles(edges: &mut [Vec<usize>], mut found: impl FnMut(&[usize])) {
    let mut next_edge = vec![0; edges.len()];
    let mut place_in_path: Vec<Option<usize>> = vec![None; edges.len()];
    for start in (0..edges.len()).rev() {
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            place_in_path[node] = Some(path.len() - 1);
            let Some(&target) = edges[node].get(next_edge[node]) else {
                place_in_path[node] = None;
                path.pop();
                continue;
            };
            if let Some(place) = place_in_path[target] {
                found(&path[place..]);
                edges[node].swap_remove(next_edge[node]);
            } else {
                next_edge[node] += 1;
                path.push(target);
            }
        }
    }
}

/// The nodes by `group` and then index, each put off until after those it has an edge to.
fn sorted(edges: &[Vec<usize>], group: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut waiting: Vec<usize> = edges.iter().map(Vec::len).collect();
    let mut dependents = vec![Vec::new(); edges.len()];
    for (node, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&target| dependents[target].push(node));
    }
    let entry = |node| Reverse((group(node), node));
    let mut free: BinaryHeap<_> = (0..edges.len()).filter(|&node| waiting[node] == 0).map(entry).collect();
    let mut order = Vec::with_capacity(edges.len());
    while let Some(Reverse((_, node))) = free.pop() {
        order.push(node);
        for &dependent in &dependents[node] {
            waiting[dependent] -= 1;
            free.extend((waiting[dependent] == 0).then(|| entry(dependent)));
        }
    }
    order
}
