//! Telling a file that holds credentials, by its name or by what is in it.

use bstr::ByteSlice;

use super::paths::file_name;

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
const IN_FOLDERS: [&str; 2] = [".docker/config.json", ".kube/config"];

/// Whether the file looks like one that holds credentials.
pub fn is_secret(path: &str, content: &[u8]) -> bool {
    let name = file_name(path).to_lowercase();
    let name = name.trim_end_matches('~');
    let name = [".bak", ".backup", ".old"].iter().find_map(|copy| name.strip_suffix(copy)).unwrap_or(name);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    // A key may follow a long chain of certificates. Far down in other files, it is a test's.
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
    has_private_key(first_bytes) || by_name && !name.split(['.', '-', '_']).any(|part| EXAMPLES.contains(&part))
}

fn has_private_key(bytes: &[u8]) -> bool {
    // Code that parses keys mentions the header too, but not at the start of a line.
    bytes.lines().any(|line| line.trim_start().starts_with(b"-----BEGIN") && line.contains_str("PRIVATE KEY"))
        || bytes.contains_str("\"private_key\": \"-----BEGIN")
        || bytes.starts_with(b"PuTTY-User-Key-File")
}

/// `password = value`, where the value is not taken from a variable or a template.
fn spells_out_a_secret(line: &str) -> bool {
    line.split_once('=').or_else(|| line.split_once(": ")).is_some_and(|(name, value)| {
        let (name, value) = (name.trim(), value.trim_matches([' ', '"', '\'']));
        let is_named = crate::redact::is_secret_name(name) || name.ends_with("_auth");
        is_named && !value.is_empty() && !value.starts_with(['$', '{', '<'])
    })
}
