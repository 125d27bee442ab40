//! A trusted child that answers one request after another, so that it is started only once.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

/// The child ends when its input does, which is at the latest when we do.
pub struct Dialogue {
    child: Child,
    answers: BufReader<ChildStdout>,
    /// A file, because a pipe that nobody reads could fill up and stop the child.
    errors: File,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Result<Dialogue> {
        let errors = tempfile::tempfile().context("cannot make a temporary file")?;
        super::system::own_group(command);
        let mut child = super::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?))?;
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Dialogue { child, answers, errors })
    }

    /// A child that has stopped reading shows that by not answering.
    pub fn send(&mut self, request: &[u8]) {
        let _ = self.child.stdin.as_mut().map(|input| input.write_all(request));
    }

    /// Reads up to this line. False if the child ends first.
    pub fn hears(&mut self, line: &str) -> bool {
        (&mut self.answers).lines().map_while(Result::ok).any(|answer| answer == line)
    }

    /// Ends the child, and returns what it wrote to standard error.
    pub fn end(mut self) -> Vec<u8> {
        let (_, mut errors) = (self.child.wait(), Vec::new());
        let _ = self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut errors));
        errors
    }
}
