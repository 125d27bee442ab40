//! Finds and ends the processes of a job.
//!
//! Agents run their commands in new sessions, so a signal to the group is not enough. A process
//! belongs to the job when it carries the job's mark, or shares a group with or descends from one that
//! belongs. Being a subreaper would also find orphans, but could not say which of several jobs each
//! came from, and would not survive our own death.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, kill_process, kill_process_group};

use super::table;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// When to stop waiting for a process that even SIGKILL does not end, as in a hung network read.
const GIVE_UP: Duration = Duration::from_secs(7);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A job's first process, which leads its group and has not been reaped.
#[derive(Clone, Copy)]
pub struct Leader {
    pub pid: i32,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub started: Instant,
}

/// A live process.
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// Tells apart two processes that had the same id.
    pub started: String,
    pub marked: bool,
}

type Identity = (i32, String);

impl Process {
    fn identity(&self) -> Identity {
        (self.pid, self.started.clone())
    }

    fn signal(&self, signal: Signal) -> bool {
        Pid::from_raw(self.pid).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}

/// Returns once they are gone, with their number.
pub fn end_all(word: &str, leader: Option<Leader>) -> usize {
    let began = Instant::now();
    let mut seen = HashSet::new();
    let mut pause = Duration::from_micros(250);
    loop {
        let mut waiting = false;
        for process in members(table::read(word, leader), leader, &seen) {
            if seen.insert(process.identity()) {
                process.signal(Signal::TERM);
            }
            // A stopped process acts on SIGTERM only once it is continued.
            waiting |= process.signal(if began.elapsed() < GRACE { Signal::CONT } else { Signal::KILL });
        }
        if !waiting || began.elapsed() > GIVE_UP {
            break;
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    // The group needs no process table, which a sandbox may hide.
    if let Some(group) = leader.and_then(|leader| Pid::from_raw(leader.pid)) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    seen.len()
}

fn members(mut table: Vec<Process>, leader: Option<Leader>, seen: &HashSet<Identity>) -> Vec<Process> {
    let own_group = getpgrp().as_raw_pid();
    table.retain(|process| process.pid > 1 && process.group > 1 && process.group != own_group);
    // Groups are named by the id of their first process, so one index serves both relations.
    let mut attached: HashMap<i32, Vec<usize>> = HashMap::new();
    let mut pending = Vec::new();
    for (index, process) in table.iter().enumerate() {
        attached.entry(process.parent).or_default().push(index);
        attached.entry(process.group).or_default().push(index);
        if process.marked || leader.is_some_and(|it| it.pid == process.group) || seen.contains(&process.identity()) {
            pending.push(index);
        }
    }
    let mut belongs = vec![false; table.len()];
    while let Some(index) = pending.pop() {
        belongs[index] = true;
        for id in [table[index].pid, table[index].group] {
            pending.extend(attached.remove(&id).unwrap_or_default());
        }
    }
    table.into_iter().zip(belongs).filter_map(|(process, belongs)| belongs.then_some(process)).collect()
}
