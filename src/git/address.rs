//! A remote's URL, read as git reads it.

use gix::url::Scheme;

/// Where a repository is on the network.
pub struct Address {
    /// In lower case.
    pub host: String,
    pub port: Option<u16>,
    pub path: String,
    /// Reached over HTTP or HTTPS.
    pub is_web: bool,
}

impl Address {
    /// `None` for a local path, a remote helper's address and anything malformed.
    pub fn parse(url: &str) -> Option<Address> {
        let url = gix::url::parse(url).ok().filter(|url| url.scheme != Scheme::File)?;
        Some(Address {
            host: url.host()?.to_ascii_lowercase(),
            port: url.port,
            path: url.path.to_string(),
            is_web: matches!(url.scheme, Scheme::Http | Scheme::Https),
        })
    }
}
