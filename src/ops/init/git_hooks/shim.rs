//! Our lines in a hook script, between two markers. Adding and stripping them are exact inverses,
//! so a hook needs no record to be put back.
//!
//! They go into the existing script instead of wrapping it, because hooks find their helpers by
//! their own path and name.

use bstr::ByteSlice;

const OPEN: &str = "# >>> git speckit\n";
const CLOSE: &str = "# <<< git speckit\n";
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

/// `script` without our blocks.
pub fn strip(script: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest) = (Vec::new(), script);
    while let Some((before, inside)) = rest.split_once_str(OPEN)
        && let Some((_, after)) = inside.split_once_str(CLOSE)
    {
        kept.extend(before);
        rest = after;
    }
    [&kept, rest].concat()
}

/// `script` with `blocks` as its first commands, unless it is not a shell script.
pub fn insert(script: &[u8], blocks: &str) -> Option<Vec<u8>> {
    let start = match script.strip_prefix(b"#!") {
        Some(rest) => {
            let line = rest.split_once_str("\n")?.0;
            let mut programs = line.to_str().ok()?.split([' ', '\t']).filter_map(|word| word.rsplit('/').next());
            let program = programs.find(|word| !word.is_empty() && *word != "env" && !word.starts_with('-'))?;
            SHELLS.contains(&program).then_some(line.len() + "#!\n".len())?
        }
        // git and husky give a file without that line to `sh`.
        None => (!script.contains(&0)).then_some(0)?,
    };
    Some([&script[..start], blocks.as_bytes(), &script[start..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_scripts_take_the_block_and_give_it_back() {
        let block = format!("{OPEN}true\n{CLOSE}");
        for (script, is_shell) in [
            (&b"#!/bin/sh\nexit 1"[..], true),
            (b"#! /usr/bin/env -S bash -eu\n# caf\xe9\n", true),
            (b"npm test\n", true),
            (b"", true),
            (b"#!/bin/sh", false),
            (b"#!/bin/sh\r\nexit\r\n", false),
            (b"#!/usr/bin/env python3\n", false),
            (b"\x7fELF\0", false),
        ] {
            let with = insert(script, &block);
            assert_eq!(with.is_some(), is_shell, "{}", script.as_bstr());
            assert!(with.is_none_or(|with| with.contains_str(&block) && strip(&with) == script));
        }
    }
}
