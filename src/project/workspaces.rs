//! The packages of a monorepo, as its Cargo, npm, pnpm or Go manifests list them.

use anyhow::Result;
use serde_json::Value;

use super::manifest::{Root, dependency_lists, lines, read, toml};
use crate::files::{Entry, Files};

/// How far below its start a `**` in a list of members looks.
const DEEPEST_MEMBER: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workspace {
    pub name: String,
    /// Its folder, relative to the root and without a final slash.
    pub path: String,
    /// The names of the packages that it uses. Those that are no workspaces mean nothing.
    pub uses: Vec<String>,
    /// The name and command of each gate that is set for it, to be run in its folder.
    pub gates: Vec<(String, String)>,
}

/// A package's name and those of its dependencies, from its manifest.
type Package = (Option<String>, Vec<String>);

pub fn workspaces(files: &dyn Files) -> Result<Vec<Workspace>> {
    let (root, mut found) = (Root::of(files)?, Vec::<Workspace>::new());
    let text = |name| if root.has(name) { root.text(name) } else { Ok(String::new()) };
    let mut add = |patterns: Vec<String>, manifest: &str, package: fn(&str) -> Package| {
        for path in folders(files, &patterns)? {
            let Some(text) = read(files, &format!("{path}/{manifest}"))? else { continue };
            let (name, uses) = package(&text);
            match found.iter_mut().find(|known| known.path == path) {
                Some(known) => known.uses.extend(uses),
                None => found.push(Workspace { name: name.unwrap_or(path.clone()), path, uses, gates: Vec::new() }),
            }
        }
        anyhow::Ok(())
    };
    add(cargo_members(&text("Cargo.toml")?), "Cargo.toml", cargo_package)?;
    add(
        [npm_members(&text("package.json")?), pnpm_members(&text("pnpm-workspace.yaml")?)].concat(),
        "package.json",
        npm_package,
    )?;
    add(go_directive(&text("go.work")?, "use"), "go.mod", |text| {
        (go_directive(text, "module").pop(), go_directive(text, "require"))
    })?;
    Ok(found)
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

fn cargo_members(manifest: &str) -> Vec<String> {
    // A single package's manifest is not worth parsing.
    let parsed = if manifest.contains("members") { toml(manifest) } else { Value::Null };
    let excluded = texts(&parsed["workspace"]["exclude"]).map(|path| format!("!{path}"));
    texts(&parsed["workspace"]["members"]).chain(excluded).collect()
}

fn cargo_package(manifest: &str) -> Package {
    let parsed = toml(manifest);
    let listed = dependency_lists(&parsed).into_iter().filter_map(Value::as_object).flatten();
    let uses = listed.map(|(name, details)| details["package"].as_str().unwrap_or(name).to_owned());
    (parsed["package"]["name"].as_str().map(str::to_owned), uses.collect())
}

fn npm_members(manifest: &str) -> Vec<String> {
    let json: Value = serde_json::from_str(manifest).unwrap_or_default();
    texts(&json["workspaces"]).chain(texts(&json["workspaces"]["packages"])).collect()
}

fn pnpm_members(manifest: &str) -> Vec<String> {
    let mut lines =
        lines(manifest).filter_map(|line| line.split('#').next()).skip_while(|line| !line.starts_with("packages:"));
    let inline = lines.next().and_then(|first| first.strip_prefix("packages:")).unwrap_or_default();
    let items = lines.take_while(|line| !line.starts_with(char::is_alphabetic)).chain([inline]);
    let bare =
        |item: &str| item.trim().trim_start_matches("- ").trim_matches([' ', '\t', '[', ']', '"', '\'']).to_owned();
    items.flat_map(|line| line.split(',')).map(bare).filter(|item| !item.is_empty()).collect()
}

fn npm_package(manifest: &str) -> Package {
    let json: Value = serde_json::from_str(manifest).unwrap_or_default();
    let kinds = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    let uses = kinds.iter().filter_map(|kind| json[kind].as_object()).flat_map(|listed| listed.keys().cloned());
    (json["name"].as_str().map(str::to_owned), uses.collect())
}

/// The first word of each entry of a directive in `go.work` or `go.mod`, alone or in a block.
fn go_directive(text: &str, directive: &str) -> Vec<String> {
    let (mut found, mut is_inside) = (Vec::new(), false);
    for line in text.lines().filter_map(|line| line.split("//").next()) {
        let mut words = line.split(|c: char| c.is_whitespace() || "\"()".contains(c)).filter(|word| !word.is_empty());
        if is_inside || words.next() == Some(directive) {
            found.extend(words.next().map(str::to_owned));
            is_inside = (is_inside || line.contains('(')) && !line.contains(')');
        }
    }
    found
}

/// The folders that the patterns name, without those named by a pattern that starts with `!`.
fn folders(files: &dyn Files, patterns: &[String]) -> Result<Vec<String>> {
    let (mut wanted, mut unwanted) = (Vec::new(), std::collections::HashSet::new());
    for pattern in patterns {
        let parts: Vec<&str> =
            pattern.trim_start_matches('!').split('/').filter(|part| !["", "."].contains(part)).collect();
        if !parts.contains(&"..") {
            let found = expand(files, "", &parts, DEEPEST_MEMBER)?;
            if pattern.starts_with('!') { unwanted.extend(found) } else { wanted.extend(found) }
        }
    }
    wanted.retain(|path| !path.is_empty() && !unwanted.contains(path));
    wanted.sort();
    wanted.dedup();
    Ok(wanted)
}

fn expand(files: &dyn Files, at: &str, parts: &[&str], depth: usize) -> Result<Vec<String>> {
    let inside = |name: &str| if at.is_empty() { name.to_owned() } else { format!("{at}/{name}") };
    let [part, rest @ ..] = parts else { return Ok(vec![at.to_owned()]) };
    let Some((start, end)) = part.split_once('*') else { return expand(files, &inside(part), rest, depth) };
    let is_deep = *part == "**";
    let mut found = if is_deep { expand(files, at, rest, depth)? } else { Vec::new() };
    for Entry { name, .. } in files.list(at)?.into_iter().filter(|entry| entry.is_dir) {
        if name.starts_with('.') || name == "node_modules" {
            continue;
        } else if is_deep && depth > 0 {
            found.extend(expand(files, &inside(&name), parts, depth - 1)?);
        } else if !is_deep && name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)) {
            found.extend(expand(files, &inside(&name), rest, depth)?);
        }
    }
    Ok(found)
}

/// One folder of a project, as if it were the root.
pub struct Within<'a>(pub &'a dyn Files, pub &'a str);

impl Files for Within<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.0.read(&format!("{}/{path}", self.1))
    }

    fn list(&self, dir: &str) -> Result<Vec<Entry>> {
        self.0.list(format!("{}/{dir}", self.1).trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    #[test]
    fn members_and_their_dependencies_are_read_from_each_kind_of_manifest() {
        let (app, ui) = (r#"{"name":"app","devDependencies":{"@x/ui":"*"}}"#, r#"{"name":"@x/ui"}"#);
        let cases: &[(&[(&str, &str)], &str)] = &[
            (&[("Cargo.toml", "[package]\nname = \"alone\"")], ""),
            (
                &[
                    (
                        "Cargo.toml",
                        "[workspace]\r\nmembers = [\r\n  \"crates/*\", # all\r\n  \".\",\r\n]\r\nexclude = ['crates/old']",
                    ),
                    (
                        "crates/cli/Cargo.toml",
                        "[package]\nname = \"cli\"\n[dependencies]\ncore.workspace = true\n[dev-dependencies.kit]\npath = \"../kit\"",
                    ),
                    ("crates/core/Cargo.toml", "[package]\nname = \"core\""),
                    ("crates/old/Cargo.toml", ""),
                ],
                "cli@crates/cli<core,kit core@crates/core<",
            ),
            (
                &[
                    ("package.json", r#"{"workspaces":["./app","libs/**"]}"#),
                    ("app/package.json", app),
                    ("libs/web/ui/package.json", ui),
                ],
                "app@app<@x/ui @x/ui@libs/web/ui<",
            ),
            (
                &[
                    ("pnpm-workspace.yaml", "packages:\r  # ours\r  - 'p/*'\n  - \"!p/app\"\ncatalog:\n  - other"),
                    ("p/app/package.json", app),
                    ("p/ui/package.json", ui),
                    ("other/package.json", ui),
                ],
                "@x/ui@p/ui<",
            ),
            (
                &[
                    ("go.work", "go 1.24\nuse ./api\nuse (\n\t./lib // shared\n\t../outside\n)\n"),
                    ("api/go.mod", "module x/api\nrequire (\n\tx/lib v0.0.0\n)\n"),
                    ("lib/go.mod", "module x/lib\n"),
                ],
                "x/api@api<x/lib x/lib@lib<",
            ),
        ];
        for (files, expected) in cases {
            let found = super::workspaces(&files.iter().copied().collect::<BTreeMap<_, _>>()).unwrap();
            let found: Vec<_> =
                found.iter().map(|it| format!("{}@{}<{}", it.name, it.path, it.uses.join(","))).collect();
            assert_eq!(found.join(" "), *expected);
        }
    }
}
