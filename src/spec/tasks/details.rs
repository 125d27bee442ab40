//! What a task's text says about its size and the files it touches.

use std::collections::HashSet;

use crate::spec::text;

const EXTENSIONS: &str = "astro bash bat c cc cfg cjs clj cmake conf cpp cs csproj css csv dart ex exs gd go gradle graphql h \
    hpp hs html ini ipynb java js json jsonc jsx kt kts lock lua md mdx mjs mod nix php plist prisma properties proto ps1 py \
    rb rs scala scss sh sln sql svelte svg swift tf toml ts tsx txt vue xaml xml yaml yml zig";
const WITHOUT_EXTENSION: [&str; 7] =
    ["Makefile", "Dockerfile", "Gemfile", "Justfile", ".gitignore", ".gitattributes", ".env"];
const PRODUCTS: [&str; 7] = ["Node.js", "Next.js", "Vue.js", "React.js", "Express.js", "Three.js", "Chart.js"];

/// The paths that a text names, in order and each once. A folder keeps its final `/`.
pub fn files_named(text: &str) -> Vec<String> {
    let is_path_character = |c: char| {
        matches!(c, '/' | '\\' | '.' | '_' | '-' | '@' | ':' | '[' | ']' | '+') || c.is_alphanumeric() && c < '\u{2e80}'
    };
    // Most words are plain ones, and this is the cheap way to tell.
    let may_be_path = |word: &&str| !word.bytes().all(|byte| byte.is_ascii_lowercase()) && !word.contains("://");
    let mut seen = HashSet::new();
    let candidates = text.split(|c| !is_path_character(c)).filter(may_be_path);
    let paths = candidates.flat_map(|word| word.split(':')).map(|word| {
        let word = word.trim_start_matches('[').trim_end_matches(['.', ']', '-']);
        word.strip_prefix("./").unwrap_or(word)
    });
    let mut paths: Vec<String> = paths.filter(|word| is_path(word)).map(|path| path.replace('\\', "/")).collect();
    if paths.len() > 1 {
        paths.retain(|path| seen.insert(path.clone()));
    }
    paths
}

fn is_path(word: &str) -> bool {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let is_nested = name.len() < word.len();
    match name.rsplit_once('.') {
        _ if WITHOUT_EXTENSION.contains(&name) => true,
        Some((stem, extension)) if !stem.is_empty() || is_nested => {
            let is_plausible = extension.len() <= 8
                && !extension.is_empty()
                && extension.bytes().all(|byte| byte.is_ascii_lowercase());
            is_nested && is_plausible
                || !PRODUCTS.contains(&word) && EXTENSIONS.split(' ').any(|known| known == extension)
        }
        _ => name.is_empty() && word.len() > 2 && word.ends_with('/') && !word.starts_with('/'),
    }
}

/// The hours in an Estimate, Effort or Duration field, or in a remark such as `(2h)` on the first line.
pub fn estimate(task: &str) -> Option<f64> {
    text::prose_lines(task).find_map(|line| {
        let lowered = line.text.to_ascii_lowercase();
        let names = ["estimat", "effort", "duration", "est.", "est:"];
        let mut initials = lowered.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'e' | b'd'));
        let field = initials.find_map(|(at, _)| {
            names.iter().find(|name| lowered[at..].starts_with(**name))?;
            let is_label = lowered[..at].chars().rfind(|c| *c != ' ').is_none_or(|c| !c.is_alphanumeric());
            let after = &lowered[at..];
            let digit = after.bytes().take(24).position(|byte| byte.is_ascii_digit())?;
            hours(&after[digit..], after[..digit].contains(':')).filter(|_| is_label)
        });
        let remarks = lowered.split(['(', '[']).skip(1).filter_map(|rest| rest.split_once([')', ']']));
        let mut short = remarks.map(|(remark, _)| remark.trim_start_matches('~')).filter(|remark| remark.len() <= 10);
        field.or_else(|| short.find_map(|remark| hours(remark, false)).filter(|_| line.number == 1))
    })
}

/// `90 min`, `1.5h` or `2-3 days`, by its upper end and with days of eight hours.
fn hours(text: &str, allows_no_unit: bool) -> Option<f64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || ".-–".contains(c));
    let amount: f64 = text[..text.len() - unit.len()].rsplit(['-', '–']).next()?.parse().ok()?;
    let factor = match unit.trim_start().split(|c: char| !c.is_alphabetic()).next()? {
        "m" | "min" | "mins" | "minute" | "minutes" => 1.0 / 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 1.0,
        "d" | "day" | "days" => 8.0,
        "w" | "week" | "weeks" => 40.0,
        "" | "point" | "points" | "pts" if allows_no_unit => 1.0,
        _ => return None,
    };
    Some(amount * factor).filter(|hours| *hours > 0.0 && *hours < 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_other_words() {
        for (text, expected) in [
            ("Edit `./src/a.rs:12`, src/a.rs and Cargo.toml.", "src/a.rs Cargo.toml"),
            (
                "See [docs/a.md](docs/b.md) in web\\app.vue or (tests/unit/)",
                "docs/a.md docs/b.md web/app.vue tests/unit/",
            ),
            ("更新app/[id]/page.tsx文件 and the Makefile", "app/[id]/page.tsx Makefile"),
            ("Node.js 1.2, e.g. user.name, read/write, GET /api/v1.2/users, https://example.com/a.js", ""),
        ] {
            assert_eq!(files_named(text).join(" "), expected);
        }
    }

    #[test]
    fn estimates_are_hours() {
        for (text, expected) in [
            ("Do it (2h)", Some(2.0)),
            ("Do it\n  - Estimated effort: 30 minutes", Some(0.5)),
            ("Do it\n**Estimate**: 2-3 days", Some(24.0)),
            ("Do it (estimate: 3)", Some(3.0)),
            ("Show the estimate for 3 days (2)", None),
        ] {
            assert_eq!(estimate(text), expected, "{text}");
        }
    }
}
