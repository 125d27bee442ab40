//! A started job: one `poll` waits for its output, for room in its stdin and for its exit.

use std::fs::File;
use std::io::{ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Child;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};

use super::sweep::{self, Leader};
use crate::process::{End, Stream};

const CHUNK_BYTES: usize = 64 << 10;

pub struct Running<'a> {
    child: Child,
    leader: Leader,
    word: String,
    unsent: &'a [u8],
    stdin: Option<File>,
    outputs: Vec<(Stream, File)>,
    /// Closes when the child exits.
    exit: Option<(PipeReader, JoinHandle<()>)>,
    /// Whether the job's processes have been ended or let go.
    settled: bool,
}

/// Leaves the child unreaped, so that its id, which names its group, cannot be reused yet.
fn await_exit(pid: Pid) -> rustix::io::Result<Option<WaitIdStatus>> {
    retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))
}

fn nonblocking(pipe: impl Into<OwnedFd>) -> Result<File> {
    let file = File::from(pipe.into());
    ioctl_fionbio(&file, true)?;
    Ok(file)
}

fn try_again(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl<'a> Running<'a> {
    pub fn new(child: Child, unsent: &'a [u8], word: String) -> Result<Self> {
        let pid = Pid::from_child(&child);
        let leader = Leader { pid: pid.as_raw_pid(), started: Instant::now() };
        let mut job = Running { child, leader, word, unsent, stdin: None, outputs: vec![], exit: None, settled: false };
        job.stdin = job.child.stdin.take().map(nonblocking).transpose()?;
        if let Some((out, err)) = job.child.stdout.take().zip(job.child.stderr.take()) {
            job.outputs = vec![(Stream::Out, nonblocking(out)?), (Stream::Err, nonblocking(err)?)];
        }
        let (exited, alive) = std::io::pipe()?;
        let watcher = std::thread::Builder::new().spawn(move || {
            let _ = await_exit(pid);
            drop(alive);
        })?;
        job.exit = Some((exited, watcher));
        Ok(job)
    }

    /// Waits for something to happen, for at most `patience`. Returns the child's end once it has one.
    pub fn wait(&mut self, patience: Duration, sink: &mut dyn FnMut(Stream, &[u8])) -> Result<Option<End>> {
        let readable = self.exit.iter().map(|(pipe, _)| pipe.as_fd()).chain(self.outputs.iter().map(|o| o.1.as_fd()));
        let mut watched: Vec<_> = readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        watched.extend(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        match poll(&mut watched, Some(&Timespec::try_from(patience)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if !watched[0].revents().is_empty() {
            let status = await_exit(Pid::from_child(&self.child))?;
            let signal = status.and_then(|status| status.terminating_signal());
            let code = status.and_then(|status| status.exit_status());
            return Ok(Some(signal.map_or(End::Exited(code.unwrap_or(1)), End::Signalled)));
        }
        self.feed();
        let mut buffer = [0; CHUNK_BYTES];
        self.outputs.retain_mut(|(stream, pipe)| match pipe.read(&mut buffer) {
            Ok(count) => {
                sink(*stream, &buffer[..count]);
                count > 0
            }
            Err(error) => try_again(&error),
        });
        Ok(None)
    }

    fn feed(&mut self) {
        let Some(pipe) = &mut self.stdin else { return };
        match pipe.write(self.unsent) {
            Ok(count) => self.unsent = &self.unsent[count..],
            Err(error) if try_again(&error) => {}
            Err(_) => self.unsent = &[],
        }
        if self.unsent.is_empty() {
            self.stdin = None;
        }
    }

    pub fn end_all(&mut self) {
        sweep::end_all(&self.word, Some(self.leader));
        self.settled = true;
    }

    /// Passes on what the pipes hold now, and lets go of whatever still runs.
    pub fn finish(mut self, sink: &mut dyn FnMut(Stream, &[u8])) {
        self.settled = true;
        for (stream, pipe) in &self.outputs {
            let mut rest = Vec::new();
            let _ = pipe.take(ioctl_fionread(pipe).unwrap_or(0)).read_to_end(&mut rest);
            sink(*stream, &rest);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.settled {
            self.end_all();
        }
        // A child that may not be signalled, such as `sudo`, is not waited for.
        if self.child.kill().is_ok() {
            if let Some((_, watcher)) = self.exit.take() {
                let _ = watcher.join();
            }
            let _ = self.child.wait();
        }
    }
}
