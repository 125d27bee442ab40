//! Notes trees, edited as ordinary trees so that a note joins the transaction of its event.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Leaf, LeafKind, Oid, Repo};

/// The message of every notes commit of ours.
pub const NOTES_MESSAGE: &str = "Notes added by git speckit\n";

/// Where git may have put the note of `object`: it adds levels of folders as notes grow in number.
fn paths(object: Oid) -> [String; 3] {
    let hex = object.to_string();
    [format!("{}/{}", &hex[..2], &hex[2..]), format!("{}/{}/{}", &hex[..2], &hex[2..4], &hex[4..]), hex]
}

impl Repo {
    /// The note on `object` in the notes commit `tip`. One that is past the limit counts as none.
    pub fn note(&self, tip: Option<Oid>, object: Oid) -> Result<Option<Vec<u8>>> {
        let Some(tip) = tip else { return Ok(None) };
        let notes = self.files(self.tree_of(tip)?);
        for path in paths(object) {
            if let Some(leaf) = notes.leaf(path)? {
                let fits = self.object_size(leaf.id)?.is_none_or(|size| size <= crate::limits::NOTE_BYTES);
                return fits.then(|| self.blob(leaf.id)).transpose();
            }
        }
        Ok(None)
    }

    /// A notes commit after `tip` in which `object` has this note.
    pub fn with_note(&self, tip: Option<Oid>, object: Oid, text: &str) -> Result<Oid> {
        self.with_notes(tip.as_slice(), &[(object, text.to_owned())])
    }

    /// A notes commit with the notes of its first parent, and these in place of its own.
    pub fn with_notes(&self, parents: &[Oid], notes: &[(Oid, String)]) -> Result<Oid> {
        let mut edits = Vec::new();
        for (object, text) in notes {
            let note = Leaf { kind: LeafKind::File, id: self.write_blob(text.as_bytes())? };
            edits.extend(paths(*object).into_iter().zip([Some(note), None, None]));
        }
        let edits = edits.iter().map(|(path, note)| (path.as_bytes().as_bstr(), *note));
        let tree = self.edit_tree(self.notes_tree(parents.first().copied())?, edits)?;
        self.write_commit(tree, parents, NOTES_MESSAGE)
    }

    /// The objects whose notes were added or changed from `earlier` to `tip`.
    pub fn noted_since(&self, earlier: Option<Oid>, tip: Oid) -> Result<Vec<Oid>> {
        let changes = self.diff(self.notes_tree(earlier)?, self.tree_of(tip)?)?;
        let written = changes.iter().filter(|change| change.after.is_some());
        Ok(written.filter_map(|change| Oid::from_hex(&change.path.replace("/", "")).ok()).collect())
    }

    fn notes_tree(&self, tip: Option<Oid>) -> Result<Oid> {
        tip.map_or(Ok(self.empty_tree()), |tip| self.tree_of(tip))
    }
}
