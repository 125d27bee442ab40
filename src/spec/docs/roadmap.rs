//! `docs/MILESTONES.md`: milestones, and the features planned for each.

mod dependencies;

use std::collections::HashMap;

use anyhow::Result;

use super::outline::{field, indent, numbered, slug, unlinked};
use super::traits::Rating;
use crate::error::Code;
use crate::fail;
use crate::limits;
use crate::spec::heading::{Heading, is_rule, outline};
use crate::spec::text::{self, Region};

pub const PATH: &str = "docs/MILESTONES.md";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roadmap {
    pub milestones: Vec<Milestone>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Milestone {
    /// Such as `M2`.
    pub id: String,
    pub name: String,
    pub features: Vec<Planned>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Planned {
    pub id: String,
    pub priority: Option<u8>,
    pub parallel: bool,
    pub definition: String,
    /// Ids in the roadmap, and id-like names that are not in it, as written.
    pub dependencies: Vec<String>,
    pub rating: Option<Rating>,
    pub line: usize,
}

impl Roadmap {
    /// By `M2`, `m2`, `2` or its name.
    pub fn milestone(&self, name: &str) -> Option<&Milestone> {
        let id = milestone_title(name)
            .or_else(|| milestone_title(&format!("M{name}")).map(|(id, _)| (id, "")))
            .map(|(id, _)| id);
        let by_name =
            self.milestones.iter().find(|milestone| !milestone.name.is_empty() && slug(&milestone.name) == slug(name));
        by_name.or_else(|| self.milestones.iter().find(|milestone| Some(&milestone.id) == id.as_ref()))
    }

    pub fn features(&self) -> impl Iterator<Item = &Planned> {
        self.milestones.iter().flat_map(|milestone| &milestone.features)
    }

    pub fn feature(&self, id: &str) -> Option<&Planned> {
        self.features().find(|feature| feature.id == id)
    }

    pub fn is_depended_on(&self, id: &str) -> bool {
        self.features().any(|feature| feature.dependencies.iter().any(|dependency| dependency == id))
    }
}

/// The id and name in `M2: Name` or `Milestone 2 - Name`.
fn milestone_title(title: &str) -> Option<(String, &str)> {
    let mut rest = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    if rest.get(..9).is_some_and(|word| word.eq_ignore_ascii_case("milestone")) {
        rest = rest[9..].trim_start_matches([' ', ':', 'M', 'm']);
    } else {
        rest = rest.strip_prefix(['M', 'm'])?;
    }
    let name = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let name = name.strip_prefix(|c: char| c.is_ascii_lowercase()).unwrap_or(name);
    let number = rest[..rest.len() - name.len()].trim_end_matches('.');
    (number.starts_with(|c: char| c.is_ascii_digit()) && !name.starts_with(char::is_alphanumeric))
        .then(|| (format!("M{number}"), name.trim_matches([' ', '\t', ':', '-', '—', '–', '*', '：'])))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))
        .map(|word| word.trim_matches(['.', '_', '-']))
        .filter(|word| !word.is_empty())
}

fn is_numbered_id(word: &str) -> bool {
    numbered(word).is_some_and(|(_, name)| name.contains(char::is_alphabetic)) && !word.contains('/')
}

fn priority(text: &str) -> Option<u8> {
    words(text).find_map(|word| word.strip_prefix(['P', 'p'])?.parse().ok())
}

/// The feature that a heading or bullet opens with. An id without a number has to be marked as one,
/// by backticks or by a definition that follows.
fn planned(title: &str, line: usize, is_defined: bool) -> Option<Planned> {
    let is_preamble =
        |word: &&str| word.eq_ignore_ascii_case("feature") || *word == "x" || !word.contains(char::is_alphabetic);
    let first = words(unlinked(title)).find(|word| !is_preamble(word))?;
    let is_name = !first.contains(['/', '.'])
        && (title.contains(&format!("`{first}`")) || first.contains('-') && !first.contains(char::is_uppercase));
    let id = match words(title).find(|word| is_numbered_id(word)) {
        Some(id) if id == first || is_defined => id.to_owned(),
        _ if is_defined && is_name => first.to_owned(),
        _ if is_defined => slug(title.split(['(', '[']).next()?.trim_start_matches("Feature")),
        _ => return None,
    };
    let rating = title.split(['(', ')', '[', ']', ',']).find_map(|part| part.parse().ok());
    (!id.is_empty()).then(|| Planned {
        id,
        priority: priority(title),
        parallel: title.contains("[P]"),
        rating,
        line,
        ..Planned::default()
    })
}

fn is_label(label: &str, names: &[&str]) -> bool {
    names.iter().any(|name| label.eq_ignore_ascii_case(name))
}

const DEFINITION: [&str; 2] = ["definition", "description"];
const DEPENDENCIES: [&str; 6] = ["dependencies", "dependency", "depends on", "depends", "requires", "blocked by"];

/// Fills in a feature from the text under its title. Until they are resolved, its dependencies are
/// the lines as written. Whatever is not bookkeeping belongs to the definition.
fn describe(feature: &mut Planned, body: &str) {
    let mut listing_at = None;
    for line in text::lines(body).filter(|line| line.region != Region::Comment && !is_rule(line.text)) {
        let labelled = field(line.text).or_else(|| Some((Heading::marked(line.text)?.title, "")));
        let (label, value) = labelled.filter(|_| line.region == Region::Prose).unwrap_or(("", ""));
        let item = text::list_item(line.text);
        let was_listing: Option<(usize, bool)> = listing_at.take();
        if is_label(label, &DEPENDENCIES) {
            feature.dependencies.push(value.to_owned());
            listing_at = Some((indent(line.text) + usize::from(item.is_some()), value.is_empty()));
        } else if is_label(label, &DEFINITION) {
            feature.definition.extend([value, "\n"]);
        } else if let Some(rating) = Rating::stated(label, value) {
            feature.rating = Some(rating);
        } else if is_label(label, &["priority"]) {
            feature.priority = priority(value).or(feature.priority);
        } else if is_label(label, &["status", "owner", "branch"]) {
        } else if let Some((depth, awaited)) =
            was_listing.filter(|(depth, awaited)| match line.text.trim().is_empty() {
                true => *awaited,
                false => indent(line.text) >= *depth && (item.is_some() || label.is_empty()),
            })
        {
            feature.dependencies.push(item.unwrap_or(line.text).to_owned());
            listing_at = Some((depth, awaited && line.text.trim().is_empty()));
        } else {
            feature.definition.extend([line.text, "\n"]);
        }
    }
    feature.definition = feature.definition.trim().to_owned();
}

/// A heading, or a bullet that names a feature, which ranks below every heading.
struct Title<'a> {
    level: usize,
    text: &'a str,
    line: text::Line<'a>,
    is_defined: bool,
}

const BULLET: usize = 7;

fn titles(text: &str) -> Vec<Title<'_>> {
    let mut titles: Vec<Title> = Vec::new();
    let mut under_heading = 0;
    for (line, heading) in outline(text) {
        let label = heading.map(|(_, title)| title).or_else(|| Some(field(line.text)?.0)).unwrap_or_default();
        if is_label(label, &DEFINITION) || is_label(label, &DEPENDENCIES) {
            titles
                .last_mut()
                .into_iter()
                .for_each(|title| title.is_defined |= label.eq_ignore_ascii_case(DEFINITION[0]) || title.level > 3);
            // Bullets under a milestone's own dependencies are not its features.
            under_heading =
                if titles.last().is_some_and(|title| title.level == BULLET) { under_heading } else { BULLET };
        } else if let Some((level, text)) = heading {
            titles.push(Title { level, text, line, is_defined: false });
            under_heading = level;
        } else if let Some(text) =
            text::list_item(line.text).filter(|_| indent(line.text) == 0 && under_heading != BULLET)
            && planned(text, 0, false)
                .is_some_and(|feature| feature.id.bytes().take(3).all(|byte| byte.is_ascii_digit()))
        {
            titles.push(Title { level: BULLET, text, line, is_defined: false });
        }
    }
    titles
}

pub fn parse(bytes: &[u8]) -> Result<Roadmap> {
    let text = text::checked_markdown(bytes, PATH)?;
    let titles = titles(&text);
    let mut roadmap = Roadmap::default();
    let mut lines_by_id = HashMap::new();
    let (mut milestone_level, mut feature_level) = (None, None);
    for (index, title) in titles.iter().enumerate() {
        if roadmap.milestones.len() + lines_by_id.len() > limits::ROADMAP_ENTRIES {
            return Err(too_large(title.line.number, limits::ROADMAP_ENTRIES, "milestones and features"));
        }
        milestone_level = milestone_level.filter(|outer| title.level > *outer);
        feature_level = feature_level.filter(|outer| title.level > *outer);
        if let Some((id, name)) =
            milestone_title(title.text).filter(|_| milestone_level.is_none() && title.level != BULLET)
        {
            // A summary may mention a milestone ahead of its section.
            roadmap.milestones.retain(|earlier| earlier.id != id || !earlier.features.is_empty());
            roadmap.milestones.push(Milestone { id, name: name.to_owned(), features: Vec::new() });
            milestone_level = Some(title.level);
        } else if let Some(milestone) =
            roadmap.milestones.last_mut().filter(|_| milestone_level.is_some() && feature_level.is_none())
            && let Some(mut feature) = planned(title.text, title.line.number, title.is_defined)
        {
            let end = titles[index + 1..]
                .iter()
                .find(|next| next.level <= title.level)
                .map_or(text.len(), |next| next.line.start);
            if title.level == BULLET {
                let remark = [": ", " - ", " — "].iter().find_map(|mark| title.text.split_once(mark));
                feature.definition = remark.map(|(_, remark)| format!("{remark}\n")).unwrap_or_default();
            }
            describe(&mut feature, &text[title.line.end()..end]);
            match lines_by_id.insert(feature.id.clone(), (feature.line, title.level)) {
                Some(_) if title.level == BULLET => continue,
                Some((_, BULLET)) => milestone.features.retain(|listed| listed.id != feature.id),
                Some((first, _)) => fail!(
                    BadRoadmap,
                    format!("{PATH}:{}: {} is already planned on line {first}", feature.line, feature.id),
                    "Give each feature one entry."
                ),
                None => {}
            }
            milestone.features.push(feature);
            feature_level = Some(title.level);
        }
    }
    dependencies::resolve(&mut roadmap)?;
    Ok(roadmap)
}

fn too_large(line: usize, limit: usize, what: &str) -> anyhow::Error {
    let message = format!("{PATH}:{line}: the roadmap is past the limit of {limit} {what}");
    crate::error::Failure::new(Code::BadRoadmap, message, "Move finished milestones to another file.").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROADMAP: &str = "\u{feff}# Plan\n## M1: Base\n### Features\n#### `001-core` (P1) [P]\n**Definition**: First\nline two.\n\n\
        **Dependencies**: None (beside 002)\n\n---\n#### 002-text-tools\n- **Definition:** Second\n- **Complexity**: High\n\
        ## Milestone 2 — Next\n### `003-ui` (P2)\n**Definition**:\nThird\n**Dependencies**: NEEDS\n## Backlog\n### `009-later`\n";

    #[test]
    fn reads_the_ordinary_variations() {
        let roadmap = parse(ROADMAP.replace('\n', "\r\n").as_bytes()).unwrap();
        let seen: Vec<_> = roadmap
            .features()
            .map(|one| (&*one.id, one.priority, one.parallel, &*one.definition, one.rating))
            .collect();
        let expected = [
            ("001-core", Some(1), true, "First\nline two.", None),
            ("002-text-tools", None, false, "Second", Some(Rating::High)),
            ("003-ui", Some(2), false, "Third", None),
        ];
        assert_eq!(seen, expected);
        assert!(!roadmap.is_depended_on("002-text-tools"));
        ["M2", "m2", "2", "next"].iter().for_each(|name| assert_eq!(roadmap.milestone(name).unwrap().id, "M2"));
        let bullets = parse(b"## M1\n- `001-a` (P1): Do it\n- 002-b\n  - Depends on: 001").unwrap();
        assert!(bullets.feature("001-a").unwrap().definition == "Do it" && bullets.is_depended_on("001-a"));
    }

    #[test]
    fn resolves_dependencies() {
        for (written, expected) in [
            ("`001-core`, 002", "001-core 002-text-tools"),
            ("Text Tools and core", "002-text-tools 001-core"),
            ("M1 complete", "001-core 002-text-tools"),
            ("001-002", "001-core 002-text-tools"),
            ("001-core from M1 (not 002)", "001-core"),
            ("\n\n- Feature 2\n- 077-gone", "002-text-tools 077-gone"),
            ("A 64-bit core with Python 3", ""),
        ] {
            let roadmap = parse(ROADMAP.replace("NEEDS", written).as_bytes()).unwrap();
            assert_eq!(roadmap.feature("003-ui").unwrap().dependencies.join(" "), expected, "{written}");
        }
    }
}
