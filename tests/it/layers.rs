//! The shape of the code base that the architecture page describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

#[test]
fn imports_point_down_and_only_one_module_knows_git() {
    let layers: Vec<&str> =
        "cli mcp ui ops runner catalog workflow project spec store forge git config process parallel redact files inert limits error digest wording sharing"
            .split(' ')
            .collect();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for path in rust_files(&source) {
        let module =
            path.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let (text, depth) = (std::fs::read_to_string(&path).unwrap(), layers.iter().position(|layer| *layer == module));
        for above in &layers[..depth.unwrap_or_else(|| panic!("{module} is not a known layer"))] {
            assert!(!text.contains(&format!("crate::{above}::")), "{} imports {above}", path.display());
        }
        // On Windows the standard one gives a `\\?\` path, which git and cmd.exe refuse.
        assert!(!text.contains(".canonicalize()"), "{} should use dunce::canonicalize", path.display());
        let knows_git = text.contains("gix::") || text.contains("Command::new(\"git\")");
        assert!(module == "git" || !knows_git, "{} goes around src/git", path.display());
    }
}

/// Every path that `text` spells out from `crate` or `super`, with the braces of imports multiplied out.
fn paths_in(text: &str) -> Vec<Vec<&str>> {
    let token = regex_lite::Regex::new(r"(?:::)?\w+|\S").unwrap();
    let start = regex_lite::Regex::new(r"\b(?:crate|super)(?:::\w+)*(?:::\{[^;]*)?").unwrap();
    let mut paths = Vec::new();
    for found in start.find_iter(text) {
        let (mut path, mut open) = (Vec::new(), Vec::new());
        for word in token.find_iter(found.as_str()).map(|word| word.as_str().trim_start_matches(':')) {
            match word {
                "" => {}
                "{" => open.push(path.len()),
                "," | "}" => {
                    paths.push(path.clone());
                    path.truncate(open[open.len() - 1]);
                    open.pop_if(|_| word == "}");
                }
                name => path.push(name),
            }
        }
        paths.push(path);
    }
    paths
}

/// The siblings that `text` imports. `module` is its own path from the crate's root.
fn siblings_used<'a>(module: &[&'a str], text: &'a str) -> BTreeSet<&'a str> {
    let sibling = |path: Vec<&'a str>| {
        let up = path.iter().take_while(|part| **part == "super").count();
        let full = if up == 0 { path[1..].to_vec() } else { [&module[..module.len() - up], &path[up..]].concat() };
        full.get(1).copied().filter(|name| full[0] == module[0] && *name != module[1])
    };
    paths_in(text).into_iter().filter_map(sibling).collect()
}

/// The modules that are on a cycle, or between two.
fn entangled(mut imports: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|used| used.retain(|name| before.contains_key(name)));
        imports.retain(|name, used| !used.is_empty() && before.values().any(|others| others.contains(name)));
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn the_check_for_cycles_sees_every_way_to_import() {
    let text = "use super::super::{a, b::{x, y}};\nuse crate::{ops::c as z, git::q};\nuse super::own;\n\
                pub(super) fn f() { crate::ops::d::g(crate::ops::me::h()) }";
    assert_eq!(Vec::from_iter(siblings_used(&["ops", "me", "inner"], text)), ["a", "b", "c", "d"]);
    let graph = ["ab", "bc", "cd", "db", "ef"].map(|edge| (edge[..1].to_owned(), [edge[1..].to_owned()].into()));
    assert_eq!(Vec::from_iter(entangled(graph.into()).keys()), ["b", "c", "d"]);
}

/// The other layers spread the methods of one type over their modules, so imports do not show what uses what.
#[test]
fn imports_between_siblings_point_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for layer in ["cli", "mcp", "ui", "ops", "spec"] {
        let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for path in rust_files(&source.join(layer)) {
            let name = path.strip_prefix(&source).unwrap().with_extension("");
            let module: Vec<&str> =
                name.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
            let text = std::fs::read_to_string(&path).unwrap();
            if let Some(own) = module.get(1) {
                let used = siblings_used(&module, text.split("\nmod tests {").next().unwrap());
                imports.entry(own.to_string()).or_default().extend(used.into_iter().map(str::to_owned));
            }
        }
        let entangled = entangled(imports);
        assert!(entangled.is_empty(), "modules of {layer} import each other: {entangled:?}");
    }
}

#[test]
fn every_test_file_is_compiled() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it");
    let declared = std::fs::read_to_string(folder.join("main.rs")).unwrap();
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap().replace(".rs", "");
        assert!(name == "main" || declared.contains(&format!("mod {name};")), "{name} is not declared in main.rs");
    }
}
