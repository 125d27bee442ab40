//! In a monorepo, neighbours in different workspaces do not wait for each other, except that a shared
//! package comes before those that are built on it.

use super::implied::CITED_FILES;
use super::stated::ranks;
use crate::spec::tasks::TaskFile;
use crate::workflow::Monorepo;

/// The workspace of each task that keeps to one and has a neighbour in another.
pub struct Homes<'a> {
    monorepo: &'a Monorepo,
    homes: Vec<Option<usize>>,
}

impl Homes<'_> {
    pub fn of(&self, task: usize) -> Option<usize> {
        self.homes.get(task).copied().flatten()
    }

    /// The tasks by workspace, in the order in which those first appear.
    pub fn divide(&self, tasks: &[usize]) -> Vec<(Option<usize>, Vec<usize>)> {
        let mut divided: Vec<(Option<usize>, Vec<usize>)> = Vec::new();
        for &task in tasks {
            match divided.iter_mut().find(|(home, _)| *home == self.of(task)) {
                Some((_, own)) => own.push(task),
                None => divided.push((self.of(task), vec![task])),
            }
        }
        divided
    }

    pub fn comes_after(&self, home: Option<usize>, other: Option<usize>) -> bool {
        let monorepo = self.monorepo;
        home.zip(other).is_some_and(|(home, other)| {
            monorepo.is_built_on(home, other) && monorepo.height(home) > monorepo.height(other)
        })
    }
}

/// Moves the tasks of shared packages ahead of their neighbours in `order`. Where the `stated` edges
/// say otherwise, the tasks stay in file order and count as being in no workspace.
pub fn arrange<'a>(file: &TaskFile, monorepo: &'a Monorepo, stated: &[Vec<usize>], order: &mut [usize]) -> Homes<'a> {
    if monorepo.workspaces.is_empty() {
        return Homes { monorepo, homes: Vec::new() };
    }
    let only_workspace = |index| {
        let paths = monorepo.paths_named(file.own_text(index));
        let mut holders =
            paths.iter().filter(|path| !CITED_FILES.contains(&path.as_str())).map(|path| monorepo.holding(path));
        holders.next()?.filter(|&first| holders.all(|other| other == Some(first)))
    };
    let named: Vec<Option<usize>> = (0..file.tasks.len()).map(only_workspace).collect();
    let (mut homes, mut rank) = (vec![None; named.len()], ranks(order));
    let are_neighbours =
        |&a: &usize, &b: &usize| named[a].and(named[b]).is_some() && file.tasks[a].phase == file.tasks[b].phase;
    for run in order.chunk_by_mut(are_neighbours).filter(|run| run.iter().any(|&task| named[task] != named[run[0]])) {
        let mut sorted = run.to_vec();
        sorted.sort_by_key(|&task| named[task].map(|home| monorepo.height(home)));
        let start = rank[run[0]];
        sorted.iter().zip(start..).for_each(|(&task, place)| rank[task] = place);
        if sorted.iter().all(|&task| stated[task].iter().all(|&on| rank[on] < rank[task])) {
            run.copy_from_slice(&sorted);
            sorted.iter().for_each(|&task| homes[task] = named[task]);
        }
    }
    Homes { monorepo, homes }
}
