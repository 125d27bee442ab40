//! The start and the end of output of any size. The end gets more room, since that is where programs
//! sum up and say what went wrong.

use std::collections::VecDeque;
use std::io::Write;

/// Room kept for the line that says how much is missing.
const NOTE_BYTES: usize = 48;

pub struct Excerpt {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Excerpt {
    pub fn new(limit: usize) -> Self {
        Excerpt { limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    /// `text` within `limit` bytes.
    pub fn of(text: &str, limit: usize) -> String {
        let mut excerpt = Excerpt::new(limit);
        excerpt.push(text.as_bytes());
        excerpt.into_text()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let head_limit = self.limit / 4;
        let (head, rest) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.limit - head_limit));
    }

    pub fn push_line(&mut self, line: &[u8]) {
        self.push(line);
        self.push(b"\n");
    }

    pub fn into_text(mut self) -> String {
        if self.total > self.limit as u64 && self.tail.len() > NOTE_BYTES {
            self.tail.drain(..NOTE_BYTES);
            let missing = self.total - (self.head.len() + self.tail.len()) as u64;
            self.head.extend_from_slice(format!("\n[{missing} bytes left out]\n").as_bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

impl Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
