//! The shape of the code base that the architecture page describes.

use std::path::{Path, PathBuf};

pub fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

#[test]
fn imports_point_down_and_only_one_module_knows_git() {
    let layers: Vec<&str> =
        "cli mcp ui ops runner catalog workflow project spec store forge git config process parallel redact files inert limits error digest wording"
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

#[test]
fn every_test_file_is_compiled() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it");
    let declared = std::fs::read_to_string(folder.join("main.rs")).unwrap();
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap().replace(".rs", "");
        assert!(name == "main" || declared.contains(&format!("mod {name};")), "{name} is not declared in main.rs");
    }
}
