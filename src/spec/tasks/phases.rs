//! The phase of each task. Of the headings that enclose it but not every task, that is the outermost
//! one called "Phase", else the outermost. A flat list is one phase, named after its nearest heading.

use std::collections::HashMap;

use super::mark::starts_with_any;
use super::outline::{Heading, Outline};
use super::{Phase, Task, failing};

pub fn assign(outline: &Outline, tasks: &mut [Task]) -> Vec<Phase> {
    let mut enclosed = vec![0; outline.headings.len()];
    for heading in tasks.iter().flat_map(|task| outline.enclosing(task.section)) {
        enclosed[heading] += 1;
    }
    let total = tasks.len();
    let mut phases: Vec<Phase> = Vec::new();
    let mut positions: HashMap<Option<usize>, usize> = HashMap::new();
    for neighbours in tasks.chunk_by_mut(|a, b| a.section == b.section) {
        let section = neighbours[0].section;
        let own: Vec<usize> = outline.enclosing(section).filter(|&heading| enclosed[heading] < total).collect();
        let called_phase = own.iter().rfind(|&&heading| is_called_phase(&outline.headings[heading]));
        let chosen = called_phase.or(own.last()).copied().or(section);
        let phase = *positions.entry(chosen).or_insert_with(|| {
            let heading = chosen.map(|index| &outline.headings[index]);
            let first = neighbours[0].marks[0].range.start.min(neighbours[0].span.start);
            let start = heading.map_or(0, |heading| heading.line.end());
            let title = heading.map_or("Tasks", |heading| heading.title.trim());
            let title = title[..title.floor_char_boundary(crate::limits::PHASE_TITLE_BYTES)].to_owned();
            phases.push(Phase { title, expects_failure: true, intro: start..first.max(start) });
            phases.len() - 1
        });
        let announced = own.iter().any(|&heading| failing::is_announced(outline, heading));
        for task in neighbours {
            task.phase = phase;
            task.expects_failure = failing::is_expected(&task.title, announced);
            phases[phase].expects_failure &= task.expects_failure;
        }
    }
    phases
}

pub fn is_called_phase(heading: &Heading) -> bool {
    starts_with_any(heading.title.trim_start_matches(|c: char| !c.is_alphanumeric()), &["phase"])
}
