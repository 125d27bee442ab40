//! Reading refs.
//!
//! Loose refs are read before `packed-refs`, as git does. gix's own order gives an old value for a ref
//! that `git pack-refs` moves between the two reads.

use std::fmt::Write;

use anyhow::Result;
use bstr::ByteSlice;
use gix::refs::Target;
use std::collections::BTreeMap;

use super::{Oid, Repo};

/// A compare-and-swap of one ref. `None` stands for a ref that does not exist.
#[derive(Clone, Debug)]
pub struct RefEdit {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub fn is_valid_branch(branch: &str) -> bool {
    !branch.starts_with('-') && gix::validate::reference::branch_name(branch_ref(branch).as_bytes().as_bstr()).is_ok()
}

impl Repo {
    fn target(&self, name: &str) -> Result<Option<Target>> {
        if gix::validate::reference::name(name.as_bytes().as_bstr()).is_err() {
            return Ok(None);
        }
        if self.reftable {
            let format = "--format=%(refname) %(objectname) %(symref)";
            for line in self.git(&["for-each-ref", format, name]).run()?.to_str_lossy().lines() {
                match line.split(' ').collect::<Vec<_>>()[..] {
                    [found, id, ""] if found == name => return Ok(Some(Target::Object(id.parse()?))),
                    [found, _, target] if found == name => return Ok(Some(Target::Symbolic(target.try_into()?))),
                    _ => {}
                }
            }
            return Ok(None);
        }
        // gix would also accept `refs/heads/<name>` and the like for a full name.
        if let Some(loose) = self.inner.refs.try_find_loose(name)?.filter(|found| found.name.as_bstr() == name) {
            return Ok(Some(loose.target));
        }
        let Some(packed) = self.packed_refs()? else { return Ok(None) };
        let found = packed.try_find(name)?.filter(|found| found.name.as_bstr() == name);
        Ok(found.map(|found| Target::Object(found.target())))
    }

    /// What a fully named ref points at.
    pub fn find_ref(&self, name: &str) -> Result<Option<Oid>> {
        match self.target(name)? {
            Some(Target::Object(id)) => Ok(Some(id)),
            Some(Target::Symbolic(target)) => {
                Ok(self.target(&target.as_bstr().to_str_lossy())?.and_then(|target| target.try_id().map(Oid::from)))
            }
            None => Ok(None),
        }
    }

    pub fn find_branch(&self, branch: &str) -> Result<Option<Oid>> {
        self.find_ref(&branch_ref(branch))
    }

    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        Ok(self.target(name)?.and_then(|target| Some(target.try_name()?.as_bstr().to_str_lossy().into_owned())))
    }

    /// The refs under `prefix`, which ends with a slash, by the rest of their names.
    pub fn list_refs(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let mut found = Vec::new();
        if self.reftable {
            let listed = self.git(&["for-each-ref", "--format=%(refname) %(objectname) %(symref)", prefix]).run()?;
            for line in listed.to_str_lossy().lines() {
                if let [name, id, ""] = line.split(' ').collect::<Vec<_>>()[..] {
                    found.push((name[prefix.len()..].to_owned(), id.parse()?));
                }
            }
            return Ok(found);
        }
        // A ref that git is packing or deleting can vanish between listing and reading.
        let loose = self.inner.refs.loose_iter_prefixed(prefix.try_into()?).into_iter().flatten();
        let loose: Vec<_> = loose.collect();
        if prefix.starts_with("refs/speckit/") && loose.iter().any(Result::is_err) {
            self.require_whole_refs(prefix)?;
        }
        let mut all: BTreeMap<_, _> =
            loose.into_iter().flatten().map(|found| (found.name, found.target.try_id().map(Oid::from))).collect();
        if let Some(packed) = self.packed_refs()? {
            for reference in packed.iter_prefixed(prefix.into())? {
                let reference = reference?;
                all.entry(reference.name.to_owned()).or_insert(Some(reference.target()));
            }
        }
        for (name, id) in all {
            found.extend(id.map(|id| (name.as_bstr()[prefix.len()..].to_str_lossy().into_owned(), id)));
        }
        Ok(found)
    }

    /// Git passes over a ref whose file is empty or garbled, as after a power cut. For us that would be a
    /// feature without a past.
    fn require_whole_refs(&self, prefix: &str) -> Result<()> {
        for entry in std::fs::read_dir(self.common_dir.join(prefix)).into_iter().flatten().flatten() {
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let is_garbled = |text: Vec<u8>| Oid::from_hex(text.trim()).is_err() && !text.starts_with(b"ref: ");
            if !name.ends_with(".lock") && std::fs::read(entry.path()).is_ok_and(is_garbled) {
                let file = shell_words::quote(&entry.path().to_string_lossy()).into_owned();
                crate::fail!(
                    DamagedRecord,
                    format!("the file of the ref {name} is empty or garbled"),
                    format!("Run `rm {file}`. With sync on, `git speckit sync` then brings back what was shared.")
                );
            }
        }
        Ok(())
    }

    /// A text that differs whenever a ref directly under one of `prefixes` has changed. None while a
    /// change is so recent that the file system's clock could hide another.
    pub fn refs_stamp(&self, prefixes: &[String]) -> Option<String> {
        let mut stamp = String::new();
        for name in prefixes.iter().map(String::as_str).chain(["packed-refs", "reftable"]) {
            let modified = self.common_dir.join(name).metadata().and_then(|file| file.modified()).ok();
            if let Some(time) = modified {
                let is_coarse = time.duration_since(std::time::UNIX_EPOCH).ok()?.subsec_nanos() == 0;
                time.elapsed().ok().filter(|age| age.as_millis() > if is_coarse { 2000 } else { 50 })?;
            }
            write!(stamp, "{modified:?}").ok()?;
        }
        Some(stamp)
    }
}
