//! The documents around a task list: specs, plans, reviews, the roadmap, progress files and an
//! agent's reply. What `next` reads is scanned by line; reports go through a Markdown parser.

pub mod addendum;
pub mod depends;
pub mod findings;
pub mod journal;
pub mod markers;
pub mod parts;
pub mod progress;
pub mod reply;
pub mod requirements;
pub mod roadmap;
pub mod template;
pub mod traits;

mod outline;
pub(super) mod saved;

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: &str = "\n~\n~\r\n~\n\n~ ~\t~é~：~## ~#### ~M1~: ~`~```~json~{~}~\"~- ~[ ] ~|~---~(~)~1/2~%~001-a~**~\x1b[1m~\u{200b}~<!--~-->~\
        \n## Feedback\n- [ ] a~\n## Depends On\n- ~\n## M2\n### 002-b\n~**Dependencies**: ~[NEEDS CLARIFICATION~CRITICAL~\
        \n# A 0/1\n| # | Feature | Implemented |\n|-|-|-|\n| 001 | a |~\n## History\n| Date | What |\n|-|-|~API_TOKEN=~://~@";

    #[test]
    fn jumbled_text_is_read_without_panic_and_edits_keep_their_promises() {
        let pieces: Vec<&str> = PIECES.split('~').collect();
        let redactor = crate::redact::Redactor::new(Vec::new());
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1500 {
            let text: String = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let bytes = text.as_bytes();
            let _ = (roadmap::parse(bytes), depends::specs(&text), reply::data(&text), findings::critical(&text));
            let _ = (markers::open_questions(&text), traits::Traits::of(&text, &text, 1, 1), redactor.apply(&text));
            let _ = progress::merge(bytes, bytes, bytes);

            assert_eq!(findings::without_repeats(bytes, bytes), bytes);
            assert!(journal::append(bytes, &text).starts_with(bytes));
            for finding in findings::feedback(bytes).into_iter().flatten().filter(|finding| !finding.done) {
                let ticked = findings::set_done(bytes, &finding.text, true).unwrap();
                assert_eq!(ticked.iter().zip(bytes).filter(|(new, old)| new != old).count(), 1, "{text:?}");
            }
            let rows = [progress::Row { id: "001-a".into(), implemented: true, ..Default::default() }];
            let once = progress::update(bytes, &rows, Some(("2030-01-01", "Done"))).unwrap();
            assert_eq!(progress::update(&once, &rows, Some(("2030-01-01", "Done"))).unwrap(), once, "{text:?}");
        }
    }
}
