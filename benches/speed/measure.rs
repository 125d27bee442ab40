//! Timing whole processes, and printing a row of the table.

use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub milliseconds: f64,
    /// The peak resident memory of the largest process.
    pub megabytes: f64,
}

impl Sample {
    pub fn since(started: Instant) -> Sample {
        Sample { milliseconds: started.elapsed().as_secs_f64() * 1000.0, megabytes: 0.0 }
    }
}

impl std::ops::Add for Sample {
    type Output = Sample;

    /// One command after another.
    fn add(self, later: Sample) -> Sample {
        Sample { milliseconds: self.milliseconds + later.milliseconds, megabytes: self.megabytes.max(later.megabytes) }
    }
}

/// Runs a command that has to succeed.
pub fn time(command: &mut Command) -> Sample {
    time_exiting(command, 0)
}

pub fn time_exiting(command: &mut Command, expected: i32) -> Sample {
    let started = Instant::now();
    let (code, megabytes) = reap(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let sample = Sample { megabytes, ..Sample::since(started) };
    assert_eq!(
        code,
        Some(expected),
        "{command:?}: {:?}",
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()
    );
    sample
}

/// Waits for the child, and returns its exit code and its peak memory in megabytes.
#[cfg(unix)]
pub fn reap(child: Child) -> (Option<i32>, f64) {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    let unit = if cfg!(target_os = "macos") { 1e6 } else { 1e3 };
    (libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)), usage.ru_maxrss as f64 / unit)
}

#[cfg(not(unix))]
pub fn reap(mut child: Child) -> (Option<i32>, f64) {
    (child.wait().unwrap().code(), 0.0)
}

pub fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|one, other| one.milliseconds.total_cmp(&other.milliseconds));
    let megabytes = samples.iter().map(|sample| sample.megabytes).fold(0.0, f64::max);
    Sample { megabytes, ..samples[samples.len() / 2] }
}

/// The medians of two things that take turns, so that a busy moment slows both. The first round
/// warms the caches and is not counted.
pub fn compare(rounds: usize, mut ours: impl FnMut() -> Sample, mut floor: impl FnMut() -> Sample) -> (Sample, Sample) {
    let (ours, floor) = (0..=rounds).map(|_| (ours(), floor())).skip(1).unzip();
    (median(ours), median(floor))
}

/// Prints this header, unless the last row was of the same table.
pub fn use_table(header: &str) {
    static CURRENT: Mutex<String> = Mutex::new(String::new());
    if std::mem::replace(&mut *CURRENT.lock().unwrap(), header.to_owned()) != header {
        println!("\n{header}\n|{}", "---|".repeat(header.matches('|').count() - 1));
    }
}

/// `target` is the highest ratio that meets the goal, where there is one.
pub fn print_row(work: &str, floor_name: &str, (ours, floor): (Sample, Sample), target: Option<f64>) {
    use_table("| Work | Ours, ms | MB | Compared with | Its ms | Ratio | Target |");
    let ratio = ours.milliseconds / floor.milliseconds;
    let verdict = target.map(|target| format!("{target}x, {}", if ratio <= target { "met" } else { "**missed**" }));
    let (time, memory, floor, verdict) =
        (ours.milliseconds, ours.megabytes, floor.milliseconds, verdict.unwrap_or_default());
    println!("| {work} | {time:.1} | {memory:.0} | {floor_name} | {floor:.1} | {ratio:.2}x | {verdict} |");
}
