//! Telling a file that holds credentials, by its name or by what is in it.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::paths::{file_name, is_test_file};

const NAMES: [&str; 22] = [
    ".dev.vars",
    ".secrets",
    ".s3cfg",
    ".vault-token",
    "kubeconfig",
    "master.key",
    "id_ecdsa_sk",
    "id_ed25519_sk",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".git-credentials",
    ".htpasswd",
    "credentials",
    "credentials.json",
    ".credentials.json",
    "secrets.json",
    "secrets.toml",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const EXAMPLES: [&str; 6] = ["example", "sample", "template", "dist", "defaults", "schema"];
const SOURCES: [&str; 9] = ["rs", "go", "java", "kt", "rb", "c", "cpp", "cs", "swift"];
const IN_FOLDERS: [&str; 2] = [".docker/config.json", ".kube/config"];

/// Whether the file looks like one that holds credentials.
pub fn is_secret(path: &str, content: &[u8]) -> bool {
    let name = file_name(path).to_lowercase();
    let name = name.trim_end_matches('~');
    let name = [".bak", ".backup", ".old"].iter().find_map(|copy| name.strip_suffix(copy)).unwrap_or(name);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let content = &*match encoding_rs::Encoding::for_bom(content) {
        Some((encoding, _)) => Cow::Owned(encoding.decode(content).0.into_owned().into_bytes()),
        None => Cow::Borrowed(content),
    };
    // A key may follow a long chain of certificates. Far down in a test or in code, it is a fixture.
    let is_bundle = ["pem", "key", "crt", "cer", "asc", "ovpn"].contains(&extension);
    let first_bytes = if is_bundle { content } else { &content[..content.len().min(8192)] };
    let is_code = ["js", "mjs", "ts", "py", "md"].contains(&extension);
    let may_hold_one =
        [".envrc", ".npmrc", ".pypirc", "secrets.yaml", "secrets.yml"].contains(&name) || extension == "tfvars";
    let by_name = NAMES.contains(&name)
        || IN_FOLDERS.iter().any(|end| std::path::Path::new(path).ends_with(end))
        || ["env", "p12", "pfx", "jks", "keystore", "tfstate"].contains(&extension)
        || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start)) && !is_code
        || name.starts_with("client_secret") && extension == "json"
        || may_hold_one && first_bytes.to_str_lossy().lines().any(spells_out_a_secret);
    let may_have_fixtures = is_code || is_test_file(path) || SOURCES.contains(&extension);
    spells_out_a_key(if may_have_fixtures { first_bytes } else { content })
        || has_private_key(first_bytes)
        || by_name && !name.split(['.', '-', '_']).any(|part| EXAMPLES.contains(&part))
}

fn has_private_key(bytes: &[u8]) -> bool {
    // Code that parses keys mentions the header too, but not at the start of a line.
    bytes.lines().any(|line| line.trim_start().starts_with(b"-----BEGIN") && line.contains_str("PRIVATE KEY"))
        || bytes.contains_str("\"private_key\": \"-----BEGIN")
        || bytes.starts_with(b"PuTTY-User-Key-File")
}

/// A key's header with a key after it, wherever that stands and however its line breaks are written.
fn spells_out_a_key(bytes: &[u8]) -> bool {
    const HEADER_END: &str = "PRIVATE KEY-----";
    const SHORTEST_LINE: usize = 40;
    bytes.find_iter(HEADER_END).any(|at| {
        let is_start = bytes[at.saturating_sub(32)..at].contains_str("BEGIN");
        let next = bytes[at + HEADER_END.len()..].iter().skip_while(|byte| b"\\rn\r\n\t ".contains(byte));
        let body = next.take(SHORTEST_LINE).take_while(|byte| byte.is_ascii_alphanumeric() || b"+/\\".contains(byte));
        is_start && body.count() == SHORTEST_LINE
    })
}

/// `password = value`, where the value is not taken from a variable or a template.
fn spells_out_a_secret(line: &str) -> bool {
    line.split_once('=').or_else(|| line.split_once(": ")).is_some_and(|(name, value)| {
        let (name, value) = (name.trim(), value.trim_matches([' ', '"', '\'']));
        let is_named = crate::redact::is_secret_name(name) || name.ends_with("_auth");
        is_named && !value.is_empty() && !value.starts_with(['$', '{', '<'])
    })
}
