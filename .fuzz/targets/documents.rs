//! Any bytes can be read as each other kind of document, and edits keep their promises.

#![no_main]

use git_speckit::redact::Redactor;
use git_speckit::spec::docs::*;
use git_speckit::spec::{layout, text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = text::markdown(bytes);
    assert!(!text.contains(['\x1b', '\u{200b}', '\u{feff}']));
    let _ = (roadmap::parse(bytes), depends::specs(&text), reply::data(&text), findings::critical(&text));
    let _ = (markers::open_questions(&text), markers::answers(&text), traits::Traits::of(&text, &text, 1, 1));
    let _ = (parts::parts(&text), requirements::cited(&text), requirements::find(&text, "FR-001"));
    let _ = (template::unfilled(template::Kind::Spec, &text, None), layout::slug(&text), layout::number(&text));
    let _ = (Redactor::new(Vec::new()).apply(&text), git_speckit::project::excerpt(&text, 200));

    assert_eq!(findings::without_repeats(bytes, bytes), bytes);
    assert!(journal::append(bytes, &text).starts_with(bytes));
    for finding in findings::feedback(bytes).into_iter().flatten().filter(|finding| !finding.done) {
        let ticked = findings::set_done(bytes, &finding.text, true).unwrap();
        assert_eq!(ticked.iter().zip(bytes).filter(|(new, old)| new != old).count(), 1);
    }
    let rows = [progress::Row { id: "001-a".into(), implemented: true, ..Default::default() }];
    if let Ok(once) = progress::update(bytes, &rows, Some(("2030-01-01", "Done"))) {
        let _ = progress::merge(bytes, &once, bytes);
    }
});
