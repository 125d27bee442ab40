//! The readers of specs and plans, against documents from real repositories.

use std::path::Path;

use git_speckit::spec::docs::markers;
use git_speckit::spec::docs::template::{self, Kind};
use git_speckit::spec::docs::traits::{Rating, Traits};
use git_speckit::spec::text;

use crate::support::outside;

fn read(path: &Path) -> Option<String> {
    Some(text::decode(&std::fs::read(path).ok()?).into_owned())
}

/// The first two columns of a table of expected values.
fn rows(corpus: &Path, table: &str) -> Vec<(String, String)> {
    let table = read(&corpus.join(table)).unwrap();
    table
        .lines()
        .skip(1)
        .filter_map(|row| row.split_once('\t'))
        .map(|(path, rest)| (path.into(), rest.into()))
        .collect()
}

#[test]
fn finds_every_open_question() {
    let Some(corpus) = outside::corpus() else { return };
    for (path, expected) in rows(&corpus, "clarifications.tsv") {
        let questions = markers::open_questions(&read(&corpus.join(&path)).unwrap());
        assert_eq!(questions.len().to_string(), expected, "{path}: {questions:?}");
    }
}

#[test]
fn only_copies_of_templates_are_unfilled() {
    let Some(corpus) = outside::corpus() else { return };
    for (tasks, _) in rows(&corpus, "expected.tsv") {
        for (kind, name) in [(Kind::Spec, "spec"), (Kind::Plan, "plan"), (Kind::Tasks, "tasks")] {
            let suffix = if tasks.ends_with("-template.md") { "-template" } else { "" };
            let path = corpus.join(&tasks).with_file_name(format!("{name}{suffix}.md"));
            let Some(text) = read(&path) else { continue };
            let is_copy =
                text.is_empty() || !suffix.is_empty() || path.ends_with("001-bicep-generator-command/spec.md");
            assert_eq!(template::unfilled(kind, &text, None).is_some(), is_copy, "{}", path.display());
            assert_eq!(template::is_blank(kind, &text), is_copy, "{}", path.display());
        }
    }
}

#[test]
fn wording_alone_does_not_make_most_features_high() {
    let Some(corpus) = outside::corpus() else { return };
    let specs = rows(&corpus, "clarifications.tsv");
    let is_high = |path: &Path| {
        let plan = read(&path.with_file_name("plan.md")).unwrap_or_default();
        Traits::of(&read(path).unwrap(), &plan, 1, 1).rating == Rating::High
    };
    let high = specs.iter().filter(|(path, _)| is_high(&corpus.join(path))).count();
    assert!((specs.len() / 10..specs.len() * 6 / 10).contains(&high), "{high} of {}", specs.len());
}
