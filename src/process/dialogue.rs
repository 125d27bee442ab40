//! A trusted child that answers one request after another, so that it is started only once.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{End, interrupt, system};

const INTERRUPT_CHECK: Duration = Duration::from_millis(100);
/// An interrupt leaves this long for an answer, so that a run can still record how it ended.
const LAST_WORD: Duration = Duration::from_secs(5);

/// The child ends when its input does, which is at the latest when we do.
pub struct Dialogue {
    child: Child,
    answers: Receiver<String>,
    /// A file, because a pipe that nobody reads could fill up and stop the child.
    errors: File,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Result<Dialogue> {
        let errors = tempfile::tempfile().context("cannot make a temporary file")?;
        system::own_group(command);
        let mut child = super::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?))?;
        let (output, (sender, answers)) = (BufReader::new(child.stdout.take().expect("stdout is piped")), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Dialogue { child, answers, errors })
    }

    /// A child that has stopped reading shows that by not answering.
    pub fn send(&mut self, request: &[u8]) {
        let _ = self.child.stdin.as_mut().map(|input| input.write_all(request));
    }

    /// Reads up to this line. If that does not come, the child is over, and the error says how.
    pub fn hear(&mut self, line: &str, timeout: Duration) -> Result<(), End> {
        let started = Instant::now();
        let end = loop {
            match self.answers.recv_timeout(INTERRUPT_CHECK) {
                Ok(answer) if answer == line => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => return Err(End::Stopped),
                _ if started.elapsed() >= timeout => break End::TimedOut,
                _ if started.elapsed() >= LAST_WORD && interrupt::requested() => break End::Interrupted,
                _ => {}
            }
        };
        system::end_group(&mut self.child);
        Err(end)
    }

    /// Ends the child, and returns what it wrote to standard error.
    pub fn end(mut self) -> Vec<u8> {
        let (_, mut errors) = (self.child.wait(), Vec::new());
        let _ = self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut errors));
        errors
    }
}
