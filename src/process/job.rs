//! Runs untrusted work under a time limit. A job is over when its first process exits, not when its
//! pipes close: a server left in the background holds those for ever.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::lines::Lines;
use super::system::{self, Running};
use super::{Excerpt, input, interrupt, mark, spawn};

/// How soon an interrupt is noticed. Output and the child's exit are noticed at once.
const INTERRUPT_CHECK: Duration = Duration::from_millis(100);

pub struct Job<'a> {
    pub command: Command,
    /// Written to the child's stdin, which is then closed.
    pub stdin: &'a [u8],
    pub timeout: Duration,
    /// What [`super::end_marked`] finds the job's processes by, should this process die.
    pub mark: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Changes nothing, and so leaves an earlier `StopAfter` in force.
    Continue,
    Stop,
    /// Stop unless the child exits within this time. Replaces an earlier `StopAfter`.
    StopAfter(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
    /// A [`Flow`] asked for it.
    Stopped,
}

impl End {
    pub fn success(self) -> bool {
        self == End::Exited(0)
    }
}

type OnLine<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> Flow;

/// Runs the job, passing on each line as it comes, and then ends every process that it started.
pub fn supervise(mut job: Job, on_line: &mut dyn FnMut(Stream, &[u8]) -> Flow) -> Result<End> {
    job.command.stdout(Stdio::piped()).stderr(Stdio::piped());
    run(job, on_line, |_| true)
}

/// Runs the job and returns both streams as one text, cut in the middle to about `limit` bytes.
pub fn collect(job: Job, limit: usize) -> Result<(End, String)> {
    let mut output = Excerpt::new(limit);
    let end = supervise(job, &mut |_, line| {
        output.push_line(line);
        Flow::Continue
    })?;
    Ok((end, output.into_text()))
}

/// Like [`collect`], but what a successful job leaves running lives on.
pub fn collect_leaving_children(mut job: Job, limit: usize) -> Result<(End, String)> {
    // A file, because a daemon would die of writing to a pipe that nobody reads any more.
    let file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    let mut reader = file.reopen()?;
    let mut writer = file.into_file();
    job.command.stdout(writer.try_clone()?).stderr(writer.try_clone()?);
    let end = run(job, &mut |_, _| Flow::Continue, |end| !end.success())?;
    let mut output = Excerpt::new(limit);
    std::io::copy(&mut reader.by_ref().take(writer.stream_position()?), &mut output)?;
    Ok((end, output.into_text()))
}

fn run(mut job: Job, on_line: OnLine, ends_children: fn(End) -> bool) -> Result<End> {
    interrupt::install();
    if interrupt::requested() {
        return Ok(End::Interrupted);
    }
    let word = mark::apply(&mut job.command, job.mark);
    system::own_group(&mut job.command);
    let started = Instant::now();
    let mut running = Running::new(spawn(job.command.stdin(input(job.stdin)))?, job.stdin, word)?;
    let mut listener = Listener { on_line, lines: Default::default(), stop_at: None, stopped: false };
    let end = loop {
        let time_left = job.timeout.saturating_sub(started.elapsed());
        let until_stop = listener.until_stop();
        if interrupt::requested() {
            break End::Interrupted;
        } else if until_stop.is_zero() {
            break End::Stopped;
        } else if time_left.is_zero() {
            break End::TimedOut;
        }
        let patience = time_left.min(until_stop).min(INTERRUPT_CHECK);
        if let Some(end) = running.wait(patience, &mut |stream, chunk| listener.take(stream, Some(chunk)))? {
            break end;
        }
    };
    if ends_children(end) {
        running.end_all();
    }
    running.finish(&mut |stream, chunk| listener.take(stream, Some(chunk)));
    listener.take(Stream::Out, None);
    listener.take(Stream::Err, None);
    Ok(end)
}

/// Hands lines to the caller and remembers when the caller wants the job stopped.
struct Listener<'a> {
    on_line: OnLine<'a>,
    lines: [Lines; 2],
    stop_at: Option<Instant>,
    stopped: bool,
}

impl Listener<'_> {
    /// Takes more of a stream, or `None` at its end.
    fn take(&mut self, stream: Stream, chunk: Option<&[u8]>) {
        let mut emit = |line: &[u8]| match (self.on_line)(stream, line) {
            Flow::Continue => {}
            Flow::Stop => self.stopped = true,
            Flow::StopAfter(grace) => self.stop_at = Instant::now().checked_add(grace),
        };
        let lines = &mut self.lines[stream as usize];
        match chunk {
            Some(chunk) => lines.push(chunk, &mut emit),
            None => lines.flush(&mut emit),
        }
    }

    fn until_stop(&self) -> Duration {
        match self.stop_at {
            _ if self.stopped => Duration::ZERO,
            Some(moment) => moment.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        }
    }
}
