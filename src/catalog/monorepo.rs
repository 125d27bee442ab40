//! The project's workspaces: those that its manifests list, and those in `speckit.workspace.<name>.*`.

use anyhow::Result;

use super::{Context, Loaded};
use crate::files::Files;
use crate::project::{self, Workspace};
use crate::workflow::Monorepo;

impl Context {
    /// A setting adds to the detected workspace of the same name or path, if there is one.
    pub fn workspaces(&self, files: &dyn Files) -> Result<Vec<Workspace>> {
        let (values, mut all) = (&self.settings.values, project::workspaces(files)?);
        for (key, value) in values.group("workspace") {
            let setting = format!("workspace.{key}");
            let (name, field) = match (key.rsplit_once(".gate."), key.rsplit_once('.')) {
                (Some((name, gate)), _) => (name, Some(gate)),
                (None, Some((name, "path" | "dependson"))) => (name, None),
                _ => return Err(values.invalid(&setting, "a workspace has a path, dependsOn and gate.<name>")),
            };
            let path = values.folders(&format!("workspace.{name}.path"))?.pop();
            let known = all.iter().position(|it| it.name.eq_ignore_ascii_case(name) || Some(&it.path) == path.as_ref());
            let at = match (known, &path) {
                (Some(at), _) => at,
                (None, Some(_)) => {
                    all.push(Workspace { name: name.to_owned(), ..Workspace::default() });
                    all.len() - 1
                }
                (None, None) => {
                    return Err(values.invalid(&setting, format!("speckit.workspace.{name}.path is not set")));
                }
            };
            let detected = std::mem::replace(&mut all[at].name, name.to_owned());
            all.iter_mut()
                .flat_map(|it| &mut it.uses)
                .filter(|used| **used == detected)
                .for_each(|used| *used = name.to_owned());
            let workspace = &mut all[at];
            workspace.path = path.unwrap_or(std::mem::take(&mut workspace.path));
            match field {
                Some(gate) => workspace.gates.push((gate.to_owned(), value)),
                None if key.ends_with(".dependson") => {
                    workspace.uses.extend(value.split([',', ' ']).map(str::to_owned))
                }
                None => {}
            }
        }
        Ok(all)
    }

    pub fn monorepo(&self, files: &dyn Files) -> Result<Monorepo> {
        self.workspaces(files).map(Monorepo::new)
    }
}

impl Loaded {
    /// Lets the feature's graph know the workspaces. That reads every package's manifest, so only
    /// what shows or schedules the graph asks for it.
    pub fn with_workspaces(mut self, context: &Context) -> Result<Loaded> {
        if !self.feature.merged {
            self.feature.place_in(context.monorepo(self.place.source.files(&context.repo).as_ref())?);
        }
        Ok(self)
    }
}
