//! Cuts a stream into lines without ever holding more than one of bounded length.

use bstr::ByteSlice;

use crate::limits;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    /// Emits each line that `chunk` completes, without its LF or CRLF.
    pub fn push(&mut self, chunk: &[u8], emit: &mut dyn FnMut(&[u8])) {
        for piece in chunk.lines_with_terminator() {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.partial.len() >= limits::OUTPUT_LINE_BYTES {
                self.flush(emit);
            }
        }
    }

    pub fn flush(&mut self, emit: &mut dyn FnMut(&[u8])) {
        if let Some(line) = self.partial.lines().next() {
            emit(line);
        }
        self.partial.clear();
    }
}
