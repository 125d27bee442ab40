//! Among several features, one that cannot be read is passed over and named. It stops a command only
//! when no other gives the answer.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::needs::is_wrong_dependency;
use super::{Catalog, Loaded};
use crate::error::Failure;
use crate::spec::layout::Folder;

#[derive(Debug, Serialize, JsonSchema)]
pub struct PassedOver {
    pub feature: String,
    pub reason: String,
}

impl Catalog<'_> {
    /// What was `read` of one feature among several, or else why it is passed over. A wrong dependency
    /// is an error, because it leaves the order of them all in doubt.
    pub fn among_several<T>(&self, folder: &Folder, read: Result<T>) -> Result<Result<T, Failure>> {
        match read {
            Ok(read) => Ok(Ok(read)),
            Err(error) if is_wrong_dependency(&error) => Err(error),
            Err(error) => {
                let failure = Failure::of(&error);
                self.unreadable.borrow_mut().insert(folder.id.clone(), failure.clone());
                Ok(Err(failure))
            }
        }
    }

    pub fn load_among_several(&self, folder: &Folder) -> Result<Result<Loaded, Failure>> {
        self.among_several(folder, self.load(folder))
    }

    /// The features that have been passed over so far.
    pub fn passed_over(&self) -> Vec<PassedOver> {
        let named =
            |(id, failure): (&String, &Failure)| PassedOver { feature: id.clone(), reason: failure.message.clone() };
        self.unreadable.borrow().iter().map(named).collect()
    }

    /// Fails as the first of those did.
    pub fn require_none_passed_over(&self) -> Result<()> {
        self.unreadable.borrow().values().next().map_or(Ok(()), |failure| Err(failure.clone().into()))
    }
}
