//! Notes trees, edited as ordinary trees so that a note joins the transaction of its event.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Leaf, LeafKind, Oid, Repo};

/// Where git may have put the note of `object`: it adds levels of folders as notes grow in number.
fn paths(object: Oid) -> [String; 3] {
    let hex = object.to_string();
    [format!("{}/{}", &hex[..2], &hex[2..]), format!("{}/{}/{}", &hex[..2], &hex[2..4], &hex[4..]), hex]
}

impl Repo {
    /// The note on `object` in the notes commit `tip`.
    pub fn note(&self, tip: Option<Oid>, object: Oid) -> Result<Option<Vec<u8>>> {
        let Some(tip) = tip else { return Ok(None) };
        let notes = self.files(self.tree_of(tip)?);
        for path in paths(object) {
            if let Some(leaf) = notes.leaf(path)? {
                return self.blob(leaf.id).map(Some);
            }
        }
        Ok(None)
    }

    /// A notes commit after `tip` in which `object` has this note.
    pub fn with_note(&self, tip: Option<Oid>, object: Oid, text: &str) -> Result<Oid> {
        let tree = tip.map_or(Ok(self.empty_tree()), |tip| self.tree_of(tip))?;
        let note = Leaf { kind: LeafKind::File, id: self.write_blob(text.as_bytes())? };
        let paths = paths(object);
        let edits = paths.iter().map(|path| path.as_bytes().as_bstr()).zip([Some(note), None, None]);
        self.write_commit(self.edit_tree(tree, edits)?, tip.as_slice(), "Notes added by git speckit\n")
    }
}
