//! The JSON Schema of everything that is printed as JSON, from the types that are printed.
//! `schemas/` is a copy of them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::{Failed, Versioned};
use crate::error::Code;
use crate::ops::watch::schedule;
use crate::ops::{self, Acknowledgement, hold, recover, run, watch, worktree};

/// A command has several forms where a flag changes what it reports.
macro_rules! schemas {
    ($($name:literal: $($form:ty)|+,)*) => {
        /// Each schema with its name: that of its command, with `-` between the words.
        pub fn all() -> Vec<(&'static str, Value)> {
            let others = [error(), notification()];
            let title = |name: &str| format!("git speckit {} --json", name.replace('-', " "));
            [$(($name, document(&title($name), &[$(form::<$form>),+])),)*].into_iter().chain(others).collect()
        }
    };
}

schemas! {
    "answer": run::Report | Acknowledgement,
    "approve": run::Report | Acknowledgement,
    "block": Acknowledgement,
    "checkpoint": recover::Summary | recover::Listing,
    "claim": hold::Claimed,
    "clear": ops::clear::Report,
    "renumber": ops::Acknowledgement,
    "complete": run::Report,
    "completions": ops::completions::Script,
    "demo": ops::demo::Report,
    "diff": recover::Diff,
    "discover": ops::discover::Report | Acknowledgement,
    "doctor": ops::doctor::Report,
    "done": hold::Done,
    "gc": ops::gc::Report,
    "graph": ops::graph::Report,
    "handoff": ops::handoff::Report,
    "init": ops::init::Report,
    "land": run::Report,
    "log": ops::log::Line,
    "new": run::Report,
    "next": ops::next::Report,
    "pause": Acknowledgement,
    "progress": ops::progress::Report,
    "release": Acknowledgement,
    "report": ops::report::Report,
    "rollback": recover::Restored,
    "run": run::Report | ops::graph::Report,
    "status": ops::status::Report,
    "step": run::Report,
    "sync": ops::sync::Report,
    "tasks": ops::tasks::Report,
    "unblock": Acknowledgement,
    "undo": recover::Restored | recover::RestoredFeature | Acknowledgement,
    "verify": ops::verify::Report | ops::proof::Report,
    "watch": watch::Board | watch::Due,
    "watch-adopt": Acknowledgement,
    "watch-claim": watch::Claimed,
    "watch-schedule-install": schedule::Report,
    "watch-schedule-status": schedule::Report,
    "watch-schedule-uninstall": schedule::Report,
    "watch-work": run::Report,
    "why": ops::why::Report,
    "worktree-add": worktree::Added,
    "worktree-list": watch::Board,
    "worktree-remove": worktree::Removed,
    "worktree-restore": worktree::Restored | worktree::Backups,
}

/// Codes are listed as examples, because a later version may add some under the same schema.
fn error() -> (&'static str, Value) {
    let mut error = document("A failure of any command", &[form::<Failed>]);
    error["$defs"]["Failure"]["properties"]["code"]["examples"] =
        schemars::schema_for!(Code).as_value()["enum"].clone();
    ("error", error)
}

fn notification() -> (&'static str, Value) {
    ("notification", document("What speckit.notify gets on stdin", &[crate::store::Notification::json_schema]))
}

fn form<Body: JsonSchema + 'static>(generator: &mut SchemaGenerator) -> Schema {
    Versioned::<Body>::json_schema(generator)
}

fn document(title: &str, forms: &[fn(&mut SchemaGenerator) -> Schema]) -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut forms: Vec<Value> = forms.iter().map(|form| form(&mut generator).to_value()).collect();
    let body = if forms.len() == 1 { forms.remove(0) } else { json!({ "anyOf": forms }) };
    let mut document = json!({ "$schema": generator.settings().meta_schema, "title": title });
    body.as_object().into_iter().flatten().for_each(|(key, value)| document[key] = value.clone());
    if !generator.definitions().is_empty() {
        document["$defs"] = generator.take_definitions(true).into();
    }
    document
}
