//! What git does to a file between the disk and its object, by attributes and settings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::Checkout;

/// How git writes a file to disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writing {
    AsStored,
    WithCrlf,
    /// By a filter, `ident` or an encoding, whose result only git can tell.
    Filtered,
}

/// The attributes that may make git write something other than the object. `eol=crlf` is among them.
const ON_THE_WAY_OUT: [&str; 4] = ["filter", "ident", "working-tree-encoding", "crlf"];
const ON_THE_WAY_IN: [&str; 2] = ["text", "eol"];

pub(super) struct Conversions<'a> {
    checkout: Checkout<'a>,
    /// The text of every file of attributes.
    rules: Vec<u8>,
    autocrlf: bool,
    converts_input: bool,
    /// Whether a file that is marked as text gets CRLF, unless `eol` says otherwise.
    text_gets_crlf: bool,
}

impl<'a> Conversions<'a> {
    /// `paths` are those of the worktree's files. Starts no process.
    pub fn of<'p>(checkout: Checkout<'a>, paths: impl Iterator<Item = &'p BStr>) -> Self {
        let repo = checkout.repo;
        let mut files = vec![checkout.root().join(".gitattributes"), repo.common_dir.join("info/attributes")];
        files.extend(repo.users_file("core.attributesFile", "attributes"));
        files.push(PathBuf::from("/etc/gitattributes"));
        files.extend(paths.filter(|path| path.ends_with(b"/.gitattributes")).map(|path| checkout.path_of(path)));
        let rules = files.iter().filter(|file| file.is_file()).flat_map(std::fs::read).flatten().collect();
        let is = |key: &str, value: &str| repo.config_value(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
        let (autocrlf, converts_input) =
            (repo.config_flag("core.autocrlf") == Some(true), is("core.autocrlf", "input"));
        let prefers_crlf = is("core.eol", "crlf") || (cfg!(windows) && !is("core.eol", "lf"));
        let text_gets_crlf = autocrlf || (prefers_crlf && !converts_input);
        Conversions { checkout, rules, autocrlf, converts_input, text_gets_crlf }
    }

    fn mentions(&self, attributes: &[&str]) -> bool {
        attributes.iter().any(|attribute| self.rules.contains_str(attribute))
    }

    pub fn exist(&self) -> bool {
        self.autocrlf || self.converts_input || self.mentions(&ON_THE_WAY_IN) || self.mentions(&ON_THE_WAY_OUT)
    }

    /// Differs when the rules do.
    pub fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.rules, self.autocrlf, self.text_gets_crlf, self.checkout.repo.config_section("filter"))
            .hash(&mut hasher);
        hasher.finish()
    }

    /// For each path. git is asked only if the answers can differ.
    pub fn writings(&self, paths: &[&BStr]) -> Result<Vec<Writing>> {
        const ASKED: [&str; 6] = ["filter", "ident", "working-tree-encoding", "text", "crlf", "eol"];
        let is_by_path = self.mentions(&ON_THE_WAY_OUT) || (self.text_gets_crlf && !self.rules.is_empty());
        if paths.is_empty() || !is_by_path {
            return Ok(vec![if self.autocrlf { Writing::WithCrlf } else { Writing::AsStored }; paths.len()]);
        }
        let ask = self.checkout.git(&["check-attr", "-z", "--stdin"]).args(ASKED);
        let listed = ask.stdin(bstr::join("\0", paths)).run()?;
        // Each answer is a path, an attribute and its value.
        let values: Vec<&[u8]> = listed.split_str("\0").skip(2).step_by(3).collect();
        anyhow::ensure!(values.len() == paths.len() * ASKED.len(), "unexpected output from git check-attr");
        Ok(values.as_chunks().0.iter().map(|values| self.writing(*values)).collect())
    }

    fn writing(&self, [filter, ident, encoding, text, crlf, eol]: [&[u8]; 6]) -> Writing {
        if [filter, ident, encoding].iter().any(|value| !matches!(*value, b"unspecified" | b"unset")) {
            return Writing::Filtered;
        }
        // `crlf` is the older name of `text`.
        let gets_crlf = match (if text == b"unspecified" { crlf } else { text }, eol) {
            (b"unset", _) | (_, b"lf") => false,
            (_, b"crlf") => true,
            (b"input", _) => false,
            (b"set" | b"auto", _) => self.text_gets_crlf,
            _ => self.autocrlf,
        };
        if gets_crlf { Writing::WithCrlf } else { Writing::AsStored }
    }
}
