//! The process table, from Linux's `/proc`.
//!
//! Ids are handed out in order, so all that a short job started lies between its own id and the
//! newest one. Only a job that ran long enough not to notice pays for reading the whole table.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use bstr::ByteSlice;

use super::sweep::{Leader, Process};
use crate::process::mark;

/// Too short for the ids to go all the way round.
const SHORT_JOB: Duration = Duration::from_millis(500);
const FEW_IDS: i32 = 512;
/// The usual limit for a process's arguments and environment together.
const ENVIRONMENT_BYTES: usize = 2 << 20;
const KERNEL_THREAD: u64 = 0x0020_0000;

/// Live processes: at least all that `leader` can have started.
pub fn read(word: &str, leader: Option<Leader>) -> Vec<Process> {
    let mut reader = Reader { word, buffer: Vec::new() };
    let short = leader.filter(|leader| leader.started.elapsed() < SHORT_JOB);
    short.and_then(|leader| reader.since(leader.pid)).unwrap_or_else(|| reader.all())
}

fn newest_id() -> Option<i32> {
    std::fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().nth(4)?.parse().ok()
}

struct Reader<'a> {
    word: &'a str,
    buffer: Vec<u8>,
}

impl Reader<'_> {
    fn since(&mut self, first: i32) -> Option<Vec<Process>> {
        let (mut found, mut next) = (Vec::new(), first);
        // A process may fork and exit while we look, so look until no id is new.
        loop {
            let newest = newest_id().filter(|newest| (first..first + FEW_IDS).contains(newest))?;
            if newest < next {
                return Some(found);
            }
            found.extend((next..=newest).filter_map(|pid| self.process(pid)));
            next = newest + 1;
        }
    }

    fn all(&mut self) -> Vec<Process> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| self.process(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    fn process(&mut self, pid: i32) -> Option<Process> {
        let mut attempts = 0;
        loop {
            let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
            // The fields of proc_pid_stat(5) from the third on. The second, the name, can hold anything.
            let fields: Vec<&str> = stat.rsplit_once_str(") ")?.1.to_str().ok()?.split(' ').collect();
            let field = |number: usize| fields.get(number - 3).copied();
            let (state, is_thread) = (field(3)?, field(38)? == "-1");
            let has_exited = matches!(state, "Z" | "X") && matches!(field(20)?, "0" | "1");
            if has_exited || is_thread || field(9)?.parse::<u64>().ok()? & KERNEL_THREAD != 0 {
                return None;
            }
            let marked = self.is_marked(pid);
            // In the middle of an exec the environment reads as empty.
            let may_be_in_exec = attempts == 0 || (matches!(state, "R" | "D") && attempts < 50);
            if marked.is_some() || !may_be_in_exec {
                let (parent, group) = (field(4)?.parse().ok()?, field(5)?.parse().ok()?);
                return Some(Process {
                    pid,
                    parent,
                    group,
                    started: field(22)?.to_owned(),
                    marked: marked == Some(true),
                });
            }
            std::thread::sleep(Duration::from_micros(20) * attempts);
            attempts += 1;
        }
    }

    /// `None` when the environment is empty.
    fn is_marked(&mut self, pid: i32) -> Option<bool> {
        if self.buffer.is_empty() {
            self.buffer = vec![0; ENVIRONMENT_BYTES];
        }
        // One read, because an exec between two would cut the text short.
        match File::open(format!("/proc/{pid}/environ")).and_then(|mut file| file.read(&mut self.buffer)) {
            Ok(0) => None,
            Ok(length) => Some(self.buffer[..length].split_str("\0").any(|entry| mark::is_set_by(entry, self.word))),
            Err(_) => Some(false),
        }
    }
}
