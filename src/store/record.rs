//! The envelope of every record: a commit whose message is a subject for people, an empty line, and
//! one JSON object with a format version. One object per record keeps writing and reading cheap.

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fail;
use crate::git::{Commit, Oid, Repo};
use crate::limits;

pub const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Versioned<'a, Body> {
    format: u32,
    #[serde(flatten)]
    body: &'a Body,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub(super) fn encode(body: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned { format: FORMAT, body })?)
}

/// `name` says where the record is, for the error.
pub fn decode<Body: DeserializeOwned>(json: &[u8], name: &str) -> Result<Body> {
    let decoded = match serde_json::from_slice::<Version>(json) {
        Ok(Version { format }) if format > FORMAT => fail!(
            FormatTooNew,
            format!("{name} is in format {format}, and this version reads up to format {FORMAT}"),
            "Update git-speckit. The record is untouched."
        ),
        version => version.and_then(|_| serde_json::from_slice(json)),
    };
    match decoded {
        Ok(body) => Ok(body),
        Err(cause) => fail!(
            DamagedRecord,
            format!("{name} is not a valid record: {cause}"),
            format!("Look at it with `git log {name}`, and point it at its last good commit with `git update-ref`.")
        ),
    }
}

pub(super) fn write(repo: &Repo, tree: Oid, parents: &[Oid], subject: &str, body: &impl Serialize) -> Result<Oid> {
    /// Leaves room for the commit's own header.
    const LARGEST: u64 = limits::RECORD_BYTES - (64 << 10);
    let subject: String = crate::inert::on_one_line(subject).chars().take(100).collect();
    let message = format!("{subject}\n\n{}\n", crate::inert::json(encode(body)?));
    if message.len() as u64 > LARGEST {
        fail!(
            RecordTooLarge,
            format!("the record of `{subject}` would be larger than the limit of {} MiB", limits::RECORD_BYTES >> 20),
            "Split the feature, or its largest phase."
        );
    }
    repo.write_commit(tree, parents, &message)
}

/// A record with nothing to say, which keeps its tree and its parents reachable.
pub(super) fn anchor(repo: &Repo, tree: Oid, parents: &[Oid], subject: &str) -> Result<Oid> {
    write(repo, tree, parents, subject, &serde_json::Map::new())
}

pub(super) fn check_size(repo: &Repo, id: Oid, name: &str) -> Result<()> {
    if repo.object_size(id)?.is_some_and(|size| size > limits::RECORD_BYTES) {
        fail!(
            DamagedRecord,
            format!("{name} is larger than the limit of {} MiB for a record", limits::RECORD_BYTES >> 20),
            format!("Point it at its last good commit with `git update-ref {name} COMMIT`.")
        );
    }
    Ok(())
}

pub(super) fn read<Body: DeserializeOwned>(repo: &Repo, id: Oid, name: &str) -> Result<(Commit, Body)> {
    check_size(repo, id, name)?;
    let commit = repo.commit(id)?;
    let body = decode(commit.message.split_once_str("\n\n").map_or(&[], |(_, json)| json), name)?;
    Ok((commit, body))
}

/// Object ids as hexadecimal strings: `#[serde(with = "hex")]`.
pub mod hex {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::git::Oid;

    pub fn serialize<S: Serializer>(id: &Oid, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Oid, D::Error> {
        String::deserialize(input)?.parse().map_err(|_| serde::de::Error::custom("not an object id"))
    }
}

/// An object id inside a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Id(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub Oid,
);

impl Id {
    pub fn short(self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }
}
