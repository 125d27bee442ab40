//! The binary as it is installed: its man pages, and the release archive.

use std::path::{Path, PathBuf};

use crate::support::outside::program;
use crate::support::sandbox::{BINARY, Finish, Ran, Sandbox};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

impl Sandbox {
    /// Puts `<prefix>/bin` first on `PATH`.
    fn use_prefix(&mut self, prefix: &Path) {
        self.env.insert("PATH".to_owned(), format!("{}/bin:{}", prefix.display(), self.env["PATH"]));
    }

    /// Copies the binary to where `cargo install` would, and gives the folder above its `bin`.
    fn install(&mut self) -> PathBuf {
        self.sh(&format!("mkdir -p ~/.cargo/bin && cp '{BINARY}' ~/.cargo/bin"));
        let prefix = self.root.join("home/.cargo");
        self.use_prefix(&prefix);
        prefix
    }

    fn git(&self, args: &str) -> Ran {
        self.command(&self.repo, "git").args(args.split(' ')).finish()
    }
}

#[test]
fn init_installs_the_pages_where_git_finds_them() {
    let mut sandbox = Sandbox::feature();
    sandbox.speckit("run --help").ok().says("Examples:").says("git speckit run --all");
    assert!(!sandbox.speckit("init").ok().stdout.contains("share/man"), "a build folder gets no pages");
    let prefix = sandbox.install();
    sandbox.git("speckit init").ok().says("created").says("share/man");
    assert_eq!(
        sandbox.read(prefix.join("share/man/man1/git-speckit-run.1")),
        sandbox.read(format!("{PROJECT}/man/git-speckit-run.1"))
    );
    assert!(!sandbox.git("speckit init").ok().stdout.contains("created"));

    let Some(_) = program("man") else { return };
    sandbox.git("speckit --help").ok().says("Everyday").says("git-speckit-run(1)");
    sandbox.git("help speckit").ok().says("EXIT STATUS");
    assert!(sandbox.sh("man git-speckit-watch-schedule-install").contains("--interval 30m"));
    assert!(sandbox.sh("man git-speckit-settings").contains("speckit.maxRetries"));
    sandbox.env.insert("MANPATH".to_owned(), "/usr/share/man".to_owned());
    sandbox.git("speckit init").ok().says("to MANPATH");
}

#[test]
fn doctor_writes_the_pages_too() {
    let mut sandbox = Sandbox::feature();
    let prefix = sandbox.install();
    std::fs::write(prefix.join("share"), "not a folder").unwrap();
    sandbox.git("speckit doctor --fix").ok().says("cannot be written").says("git speckit help COMMAND");
    std::fs::remove_file(prefix.join("share")).unwrap();
    sandbox.git("speckit doctor").ok().says("missing or out of date").ends_with("Next: git speckit doctor --fix");
    sandbox.git("speckit doctor --fix").ok().says("Wrote them");
    assert!(prefix.join("share/man/man5/git-speckit-settings.5").exists());
    sandbox.git("speckit doctor").ok().ends_with("Next: git speckit status");
}

#[test]
fn the_last_repository_to_uninstall_takes_the_pages_away() {
    let mut sandbox = Sandbox::feature();
    let prefix = sandbox.install();
    let page = prefix.join("share/man/man1/git-speckit.1");
    sandbox.sh("for name in second deleted uninvolved; do git clone -q . ../$name; done
                git speckit init; git -C ../second speckit init; git -C ../deleted speckit init; rm -rf ../deleted");
    std::fs::write(&page, "an earlier version's").unwrap();
    sandbox.git("speckit init").ok().says("changed");
    sandbox.git("-C ../uninvolved speckit init --uninstall").ok().says("Nothing was installed");
    sandbox.git("speckit init --uninstall").ok().says("another repository uses the man pages");
    assert!(sandbox.read(&page).contains(".TH"));
    sandbox.git("-C ../second speckit init --uninstall").ok();
    assert_eq!(sandbox.sh("ls -A ~/.cargo"), "bin");

    std::fs::write(prefix.join("share"), "not a folder").unwrap();
    sandbox.git("speckit init").ok().says("inactive").says("git speckit help COMMAND");
}

#[test]
fn the_release_archive_is_what_binstall_expects_and_keeps_its_pages() {
    let Some(_) = program("bash").and(program("tar")) else { return };
    let mut sandbox = Sandbox::feature();
    // The real binary would take seconds to compress.
    sandbox.sh(&format!(
        "mkdir ../built; touch ../built/git-speckit; cd '{PROJECT}'; bash .ci/pack TARGET \"$OUT/built\" \"$OUT/dist\""
    ));
    let manifest: toml_edit::DocumentMut = sandbox.read(format!("{PROJECT}/Cargo.toml")).parse().unwrap();
    let filled = |key: &str| {
        let template = manifest["package"]["metadata"]["binstall"][key].as_str().unwrap().to_owned();
        let values = [("name", "git-speckit"), ("bin", "git-speckit"), ("target", "TARGET"), ("binary-ext", "")];
        values.iter().fold(template, |text, (name, value)| text.replace(&format!("{{ {name} }}"), value))
    };
    let (url, binary) = (filled("pkg-url"), filled("bin-dir"));
    let archive = url.rsplit('/').next().unwrap();
    sandbox.sh(&format!("cd ..; tar -xzf dist/{archive}; rm {binary}; cp '{BINARY}' {binary}; chmod +x {binary}"));

    let prefix = sandbox.root.join("git-speckit-TARGET");
    sandbox.use_prefix(&prefix);
    let before = sandbox.sh_in(&prefix, "find . | sort");
    sandbox.git("speckit init").ok().says("unchanged");
    sandbox.git("speckit init --uninstall").ok();
    assert_eq!(sandbox.sh_in(&prefix, "find . | sort"), before);
}

/// `cargo install --git` looks in every folder that is not hidden, and refuses to choose among packages.
#[test]
fn the_repository_shows_cargo_one_package() {
    fn manifests(folder: &Path) -> Vec<PathBuf> {
        let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap());
        let seen =
            entries.filter(|it| it.file_name() != "target" && !it.file_name().to_string_lossy().starts_with('.'));
        let found =
            seen.flat_map(|it| if it.file_type().unwrap().is_dir() { manifests(&it.path()) } else { vec![it.path()] });
        found.filter(|path| path.ends_with("Cargo.toml")).collect()
    }
    assert_eq!(manifests(Path::new(PROJECT)), [Path::new(PROJECT).join("Cargo.toml")]);
}

#[test]
fn actionlint_accepts_the_release_workflow() {
    let Some(_) = program("actionlint") else { return };
    let sandbox = Sandbox::empty();
    sandbox.command(&sandbox.repo, "actionlint").arg(format!("{PROJECT}/.github/workflows/release.yml")).finish().ok();
}
