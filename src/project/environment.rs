//! The environment in which a checkout's commands use that checkout's own code. An editable Python
//! install points at the checkout it was made in, and Cargo judges a shared target folder by file
//! times, so either can pass a worktree on the strength of another one's sources.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::manifest::Root;
use super::python;
use crate::files::Files;

type Variables = Vec<(String, OsString)>;
type Inherited<'a> = &'a dyn Fn(&str) -> Option<OsString>;

const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Variables to add for gates, set-up and the agent in the checkout at `root`. `main_checkout` is
/// given when `root` is a linked worktree or a temporary checkout.
pub fn gate_env(files: &dyn Files, root: &Path, main_checkout: Option<&Path>) -> Result<Variables> {
    isolate(files, root, main_checkout, &|name| env::var_os(name).filter(|value| !value.is_empty()))
}

fn isolate(files: &dyn Files, root: &Path, main_checkout: Option<&Path>, inherited: Inherited) -> Result<Variables> {
    let project = Root::of(files)?;
    let main_checkout = main_checkout.filter(|main| *main != root);
    let mut variables = Variables::new();
    if main_checkout.is_some() && (project.has("Cargo.toml") || inherited("CARGO_TARGET_DIR").is_some()) {
        // Set even when not inherited: Cargo's own configuration files can name a shared folder too.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            variables.push((name.to_owned(), root.join("target").into()));
        }
    }
    if python::is_python(&project)? {
        variables.extend(isolate_python(&project, root, main_checkout, inherited)?);
    }
    Ok(variables)
}

fn isolate_python(project: &Root, root: &Path, main: Option<&Path>, inherited: Inherited) -> Result<Variables> {
    let inherited_paths = |name| inherited(name).iter().flat_map(env::split_paths).collect::<Vec<_>>();
    // Cached bytecode is trusted by size and whole seconds, which a quick edit can leave the same.
    let mut variables = vec![("PYTHONDONTWRITEBYTECODE".to_owned(), OsString::from("1"))];

    let local = |checkout: &Path| {
        [".venv", "venv"].map(|name| checkout.join(name)).into_iter().find(|venv| venv.join("pyvenv.cfg").is_file())
    };
    let venv = if project.has("uv.lock") && main.is_some() {
        variables.push(("UV_PROJECT_ENVIRONMENT".to_owned(), root.join(".venv").into()));
        Some(root.join(".venv"))
    } else {
        local(root).or_else(|| inherited("VIRTUAL_ENV").map(PathBuf::from)).or_else(|| local(main?))
    };
    if let Some(venv) = &venv {
        variables.push(path_list("PATH", [venv.join(PROGRAMS)].into_iter().chain(inherited_paths("PATH")))?);
        variables.push(("VIRTUAL_ENV".to_owned(), venv.into()));
    }

    // PYTHONPATH is searched before anything that an editable install adds.
    let real_main = main.and_then(|main| dunce::canonicalize(main).ok());
    let moved = |path: &Path| {
        let inside =
            [main, real_main.as_deref()].into_iter().flatten().find_map(|main| path.strip_prefix(main).ok())?;
        Some(root.join(inside)).filter(|_| !path.starts_with(root))
    };
    let is_src_layout = project.has("src") && project.files.read("src/__init__.py")?.is_none();
    let mut sources = vec![if is_src_layout { root.join("src") } else { root.to_owned() }];
    sources.extend(venv.iter().flat_map(|venv| editable_sources(venv)).filter_map(|path| moved(&path)));
    sources.extend(inherited_paths("PYTHONPATH").into_iter().map(|path| moved(&path).unwrap_or(path)));
    sources.dedup();
    variables.push(path_list("PYTHONPATH", sources)?);
    Ok(variables)
}

fn path_list(name: &str, paths: impl IntoIterator<Item = PathBuf>) -> Result<(String, OsString)> {
    Ok((name.to_owned(), env::join_paths(paths).with_context(|| format!("cannot put the checkout's path on {name}"))?))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The folders that editable installs import from: the lines of `.pth` files, and the parents of
/// the packages that setuptools' import hooks map.
fn editable_sources(venv: &Path) -> Vec<PathBuf> {
    let libraries = children(&venv.join("lib")).chain([venv.join("Lib")]);
    let mut sources = Vec::new();
    for file in libraries.flat_map(|library| children(&library.join("site-packages"))) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let text = || std::fs::read_to_string(&file).unwrap_or_default();
        if name.ends_with(".pth") {
            sources.extend(text().lines().map(PathBuf::from));
        } else if name.starts_with("__editable__") && name.ends_with("_finder.py") {
            let text = text();
            let quoted = text.lines().filter(|line| line.starts_with("MAPPING")).flat_map(|line| line.split('\''));
            sources.extend(quoted.filter_map(|package| Some(Path::new(package).parent()?.to_owned())));
        }
    }
    sources.retain(|path| path.is_absolute());
    sources.sort();
    sources
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_worktree_borrows_the_main_environment_but_not_its_sources() {
        let main = tempfile::tempdir().unwrap();
        let packages = main.path().join(".venv/lib/python3/site-packages");
        std::fs::create_dir_all(&packages).unwrap();
        std::fs::write(main.path().join(".venv/pyvenv.cfg"), "").unwrap();
        std::fs::write(packages.join("core.pth"), format!("{}/libs/core\n/elsewhere\n", main.path().display()))
            .unwrap();
        let files = BTreeMap::from([("pyproject.toml", ""), ("src/app/__init__.py", ""), ("Cargo.toml", "")]);

        let found: BTreeMap<_, _> =
            isolate(&files, Path::new("/tree"), Some(main.path()), &|_| None).unwrap().into_iter().collect();

        assert_eq!(found["PYTHONPATH"], "/tree/src:/tree/libs/core");
        assert_eq!(found["PATH"], main.path().join(".venv/bin"));
        assert_eq!(found["CARGO_TARGET_DIR"], "/tree/target");
    }
}
