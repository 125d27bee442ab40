//! Child processes on Windows. Its pipes cannot be polled, so a thread serves each one. A job is ended
//! as a tree, which misses a process whose parent has already gone.

use std::io::{Read, Write};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{End, Stream, capture};

/// A hidden console of its own. With none at all, each of its children would open a window.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const EXIT_CHECK: Duration = Duration::from_millis(10);
const LAST_OUTPUT: Duration = Duration::from_secs(1);
const QUEUED_CHUNKS: usize = 16;

type Chunk = (Stream, Vec<u8>);

pub fn own_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn own_session(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

/// git puts its shell on PATH for `git speckit`, but nothing does for `git-speckit mcp`.
pub fn shell() -> Command {
    let beside_git = || {
        let git = which::which("git").ok()?;
        git.ancestors().skip(2).take(2).map(|root| root.join("bin/sh.exe")).find(|shell| shell.is_file())
    };
    Command::new(which::which("sh").ok().or_else(beside_git).unwrap_or_else(|| "sh".into()))
}

pub fn end_group(child: &mut Child) {
    if matches!(child.try_wait(), Ok(None)) {
        let _ = capture(Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]), b"");
        let _ = child.kill();
    }
}

/// Windows offers no supported way to read another process's environment, so none is found.
pub fn end_marked(_word: &str) -> usize {
    0
}

pub fn respecting_nohup(install: impl FnOnce()) {
    install();
}

pub struct Running {
    child: Child,
    chunks: Receiver<Chunk>,
    /// Keeps a wait on `chunks` from returning early once both pipes have closed.
    open: SyncSender<Chunk>,
}

fn forward(stream: Stream, pipe: Option<impl Read + Send + 'static>, sender: SyncSender<Chunk>) {
    let Some(mut pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut buffer)
            && sender.send((stream, buffer[..count].to_vec())).is_ok()
        {}
    });
}

impl Running {
    pub fn new(mut child: Child, stdin: &[u8], _word: String) -> Result<Self> {
        if let Some(mut pipe) = child.stdin.take() {
            let stdin = stdin.to_vec();
            std::thread::spawn(move || pipe.write_all(&stdin));
        }
        let (sender, chunks) = sync_channel(QUEUED_CHUNKS);
        forward(Stream::Out, child.stdout.take(), sender.clone());
        forward(Stream::Err, child.stderr.take(), sender.clone());
        Ok(Running { child, chunks, open: sender })
    }

    pub fn wait(&mut self, patience: Duration, sink: &mut dyn FnMut(Stream, &[u8])) -> Result<Option<End>> {
        if let Ok((stream, chunk)) = self.chunks.recv_timeout(patience.min(EXIT_CHECK)) {
            sink(stream, &chunk);
        }
        Ok(self.child.try_wait()?.map(|status| End::Exited(status.code().unwrap_or(1))))
    }

    pub fn end_all(&mut self) {
        end_group(&mut self.child);
    }

    pub fn finish(self, sink: &mut dyn FnMut(Stream, &[u8])) {
        // The channel closes with both pipes, unless something that was left running holds them.
        drop(self.open);
        let deadline = Instant::now() + LAST_OUTPUT;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok((stream, chunk)) = self.chunks.recv_timeout(left)
        {
            sink(stream, &chunk);
        }
    }
}
