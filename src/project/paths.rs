//! What a path says about a file: a test, a tool's litter, or security code.

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_test_file(path: &str) -> bool {
    const FOLDERS: [&str; 5] = ["test", "tests", "__tests__", "spec", "e2e"];
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    if ["md", "txt", "rst"].contains(&extension) {
        return false;
    }
    path.split('/').rev().skip(1).any(|folder| FOLDERS.contains(&folder))
        || ["test", "tests", "conftest"].contains(&stem)
        || stem.starts_with("test_")
        || ["_test", "_tests", ".test", "-test", ".spec", "_spec", "Test", "Tests"]
            .iter()
            .any(|end| stem.ends_with(end))
}

/// Whether this is something that tools drop and nobody commits, even where `.gitignore` forgets it.
pub fn is_leftover(path: &str) -> bool {
    const ANYWHERE: [&str; 15] = [
        "node_modules",
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".tox",
        ".nox",
        ".venv",
        ".nyc_output",
        ".eslintcache",
        ".turbo",
        ".coverage",
        ".DS_Store",
        "Thumbs.db",
    ];
    const IN_TARGET: [&str; 6] =
        ["debug", "release", "tmp", "CACHEDIR.TAG", ".rustc_info.json", ".rustdoc_fingerprint.json"];
    let parts = || path.split('/');
    parts().any(|part| {
        ANYWHERE.contains(&part) || [".egg-info", ".pyc", ".tsbuildinfo"].iter().any(|end| part.ends_with(end))
    }) || parts()
        .zip(parts().skip(1))
        .take_while(|(folder, _)| *folder != "src")
        .any(|(folder, inside)| folder == "target" && IN_TARGET.contains(&inside))
}

/// Whether this is a `.gitignore` that no known tool wrote to hide a folder of its own.
pub fn is_foreign_ignore_file(path: &str) -> bool {
    const FOLDERS: [&str; 8] = [".devenv", ".direnv", ".husky", ".jj", ".pdm-build", ".pixi", ".serena", "htmlcov"];
    let is_tools = |folder: &str| FOLDERS.contains(&folder) || folder.contains("venv");
    file_name(path) == ".gitignore" && !path.split('/').any(is_tools)
}

pub fn is_security_code(path: &str) -> bool {
    const WORDS: [&str; 17] = [
        "auth", "authn", "authz", "login", "jwt", "sso", "saml", "oidc", "acl", "rbac", "csrf", "xss", "tls", "ssl",
        "secret", "secrets", "security",
    ];
    const STEMS: [&str; 10] = [
        "authentic",
        "authoriz",
        "authoris",
        "oauth",
        "crypt",
        "encrypt",
        "decrypt",
        "password",
        "credential",
        "permission",
    ];
    if path.ends_with(".md") {
        return false;
    }
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for letter in path.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .any(|word| WORDS.contains(&word) || STEMS.iter().any(|stem| word.starts_with(stem)))
}

/// Where Spec Kit and the agents keep their commands, settings and instructions.
pub const AGENT_FILES: [&str; 18] = [
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".github/agents",
    ".github/copilot-instructions.md",
    ".github/prompts",
    ".github/skills",
    ".kiro",
    ".mcp.json",
    ".opencode",
    ".specify",
    "AGENTS.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
    "opencode.json",
    "opencode.jsonc",
];

pub fn is_agent_file(path: &str) -> bool {
    AGENT_FILES.iter().any(|known| std::path::Path::new(path).starts_with(known))
}

/// Files that package managers rewrite by themselves, also while running tests.
pub fn is_lockfile(path: &str) -> bool {
    ["Cargo.lock", "bun.lock", "go.sum", "package-lock.json", "pnpm-lock.yaml", "poetry.lock", "uv.lock", "yarn.lock"]
        .contains(&file_name(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::is_secret;

    fn check(predicate: fn(&str) -> bool, yes: &str, no: &str) {
        yes.split(' ').for_each(|path| assert!(predicate(path), "{path}"));
        no.split(' ').for_each(|path| assert!(!predicate(path), "{path}"));
    }

    #[test]
    fn classifies_paths() {
        check(
            is_test_file,
            "tests/a.rs a_test.go a.spec.ts test_a.py ATest.java",
            "latest.py specs/1/spec.md contest/a.c",
        );
        check(
            |path| is_secret(path, b""),
            ".env a/.env.local prod.env id_rsa .env-prod .env~ a/.kube/config terraform.tfstate.backup",
            ".env.example id_rsa.pub env.rs .npmrc .envrc kube/config",
        );
        check(is_leftover, "a/node_modules/b target/debug/a a.egg-info/b", "target/a.rs src/target/debug/a.rs");
        check(is_foreign_ignore_file, ".gitignore .config/a/.gitignore", ".husky/_/.gitignore a/venv/.gitignore a/b");
        check(is_security_code, "src/auth/a.rs UserLogin.tsx oauth2.go", "author.rs tokenizer.rs SECURITY.md");
    }

    #[test]
    fn knows_a_key_by_its_content() {
        assert!(is_secret("deploy", b"-----BEGIN OPENSSH PRIVATE KEY-----\nabc"));
        assert!(is_secret("chain.pem", ("a\n".repeat(9000) + "-----BEGIN PRIVATE KEY-----").as_bytes()));
        assert!(is_secret(".envrc", b"export API_TOKEN=abc") && is_secret(".npmrc", b"//host/:_authToken=abc"));
        assert!(
            !is_secret(".envrc", b"export API_TOKEN=$(pass api)") && !is_secret("secrets.yaml", b"token: {{ .a }}")
        );
        assert!(!is_secret("pem.rs", b"const HEAD: &str = \"-----BEGIN PRIVATE KEY-----\";"));
    }
}
