use super::*;

/// Each task as its id, with `+` when done, `?` when optional and `<parent`.
fn summary(file: &TaskFile) -> String {
    let describe = |task: &Task| {
        let parent = task.parent.map(|parent| format!("<{}", file.tasks[parent].id)).unwrap_or_default();
        format!("{}{}{}{parent}", task.id, if task.done { "+" } else { "" }, if task.optional { "?" } else { "" })
    };
    file.tasks.iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn read(text: &str) -> TaskFile {
    parse(text.as_bytes())
}

fn keys(file: &TaskFile) -> Vec<String> {
    file.tasks.iter().map(|task| task.key.clone()).collect()
}

#[test]
fn tasks_are_the_first_kind_that_a_file_has() {
    for (text, expected) in [
        (
            "- [ ] T001 a\n* [x] T002 b\n+ [X] T003\n1. [~] T004\n2) [✔️] T005\n- `[x]` T006",
            "T001 T002+ T003+ T004 T005+ T006+",
        ),
        ("- [ ] **T-1**: a\n- [ ] [P] [US1] T012a\n- [ ] [T7] c\n- [ ] ~~T1.1~~\n- [ ] TXXX", "T-1 T012a T7 T1.1 TXXX"),
        ("- [ ] AB-T001 a\n- [ ] A1. b\n- [ ] **R2** c\n- [ ] S3 bucket\n- [ ] FR-001 d", "AB-T001 A1 R2 L4 L5"),
        ("- [P] T001 a\n- [x](url)\n- [ ] 100% sure\n- [ ] 3 tests\n- [ ] UTF-16 input", "L3 L4 L5"),
        ("- [ ] T001\n  - [ ] step\n- [ ] extra\n\nText\n- [ ] note\n## Checks\n- [ ] b", "T001 L3"),
        ("- [ ] T001\n- Notes\n  - [ ] note\n- [ ] T002\n\t- [ ] T003", "T001 T002 T003<T002"),
        ("- [ ] 1. a\n  - [x] 1.1 b\n- [ ]* 1.2 c\n- [ ]\\* 2. d", "1 1.1+<1 1.2?<1 2?"),
        ("- [ ] a\n  - [ ] step\n - [x] b\n## Definition of Done\n- [ ] c", "L1 L3+"),
        ("## Checklist\n- [ ] a", "L2"),
        (
            "Text\n\n      - [ ] T001\n<details>\n- [ ] T002\n| a |\n|---|\n- [ ] T003\nText\n2. [ ] T004",
            "T001 T002 T003 T004",
        ),
        ("- [ ] T001\n  ```\nflush left\n- [ ] T009\n  ```\n- [ ] T002\n<!--\n- [ ] T008\n-->", "T001 T002"),
        (
            "### T1: a ✅\n### T2 [X] b\n### T3 [ ] c\n- [x] d\n### T4\n- [x] 1. e\n### T5\n#### T5.1",
            "T1+ T2+ T3 T4+ T5 T5.1<T5",
        ),
        (
            "### T1 ✅\n**Status:** Blocked\n### T2\n- Status: **Done** (today)\n\n| ID | Status |\n|-|-|\n| T9 | |",
            "T1 T2+",
        ),
        ("Title\n| ID | Task | Status |\n|-|-|-|\n| T1 | a | ✅ |\n| T2 | b | |\n| T1 | c | x |\n## T1 a", "T1+ T2"),
        ("Do | Id | What\n-|-|-\n[x] | T1 | a\n[ ] | T2 | b", "T1+ T2"),
        ("| ID | Covers |\n|-|-|\n| T1 | a |\n\n- [ ] 1.1 a", "1.1"),
        ("", ""),
    ] {
        assert_eq!(summary(&read(text)), expected, "{text:?}");
    }
}

#[test]
fn a_task_has_a_title_tags_and_text() {
    let file = read(
        "- [ ] **T001 [P] [US2] Add `a.rs`** now\n  - Priority: high\n\n  more\n\n- [ ] T002: *Second*\nwrapped\n\nText",
    );
    let [first, second] = &file.tasks[..] else { panic!("{:?}", file.tasks) };
    assert_eq!((&*first.title, first.parallel, first.story.as_deref()), ("Add `a.rs` now", true, Some("US2")));
    assert_eq!(first.priority, Some(1));
    assert!(file.text_of(first).ends_with("high\n\n  more"));
    assert_eq!(file.text_of(second), "- [ ] T002: *Second*\nwrapped");
}

#[test]
fn a_key_survives_moving_and_ticking_but_not_rewording() {
    let original = keys(&read("- [ ] Add  it\n- [ ] Add it"));
    assert_ne!(original[0], original[1]);
    assert_eq!(keys(&read("# Title\n\n* [x] Add it ✅\n* [ ] Add\tit ")), original);
    assert!(!original.contains(&keys(&read("- [ ] Drop it"))[0]));
    for ticked in ["## T1: Add it ✔️", "## ✅ T1: Add it", "## T1 [x] Add it", "## [x] T1: Add it"] {
        assert_eq!(keys(&read(ticked)), keys(&read("## T1: Add it")), "{ticked}");
    }
}

#[test]
fn phases_are_the_headings_that_tell_tasks_apart() {
    for (text, expected) in [
        ("- [ ] a", "Tasks"),
        ("# All\n## Work\n- [ ] a\n- [ ] b", "Work"),
        ("# All\n## One\n### Tests\n- [ ] a\n### Code\n- [ ] b\n## **Two**\n- [ ] c", "One|Two"),
        ("## Now\n### Phase 1\n- [ ] a\n### Phase 2\n- [ ] b\n## Later\n### Ideas\n- [ ] c", "Phase 1|Phase 2|Later"),
        ("One\n---\n- [ ] a\n\nTwo\n---\n- [ ] b", "One|Two"),
        ("# All\n## One\n- [ ] a\n\nCheckpoint\n---\n- [ ] b", "One"),
    ] {
        let titles: Vec<_> = read(text).phases.into_iter().map(|phase| phase.title).collect();
        assert_eq!(titles.join("|"), expected, "{text:?}");
    }
}

#[test]
fn only_a_phase_of_nothing_but_failing_tests_expects_failure() {
    let file = read(
        "## Phase 1: Tests first\n- [ ] T1 Contract test\n\
         ## Phase 2: Core (only after the tests are failing)\n- [ ] T2 Model\n\
         ## Phase 3: Story\n### Tests\n> Write these and see that they FAIL\n- [ ] T3 Cover it\n### Code\n- [ ] T4 Do it\n\
         ## Phase 4: Tests\n- [ ] T5 Fix failing tests\n- [ ] T6 Write a failing test\n- [ ] T7 Test a red border",
    );
    assert_eq!(file.phases.iter().map(|phase| phase.expects_failure).collect::<Vec<_>>(), [true, false, false, false]);
    let failing: Vec<_> = file.tasks.iter().filter(|task| task.expects_failure).map(|task| &task.id).collect();
    assert_eq!(failing, ["T1", "T3", "T6"]);
}

#[test]
fn near_misses_are_reported_and_checklists_are_not() {
    for line in [
        "-[ ] T002 b",
        "- [] b",
        "- [ ]T002 b",
        "- [ x] b",
        "[ ] T002 b",
        "> - [ ] T002 b",
        "- ✅ T002 b",
        "- T002 b",
        "### T002 b",
        "| T002 | b |",
        "<<<<<<< HEAD",
        "a\0b",
    ] {
        let found: Vec<_> =
            read(&format!("- [ ] T001 a\n\n{line}\n")).unplaced.iter().map(|found| found.line).collect();
        assert_eq!(found, [3], "{line}");
    }
    for text in ["````\n- [ ] T001\n````", "- [ ] T001\n```\n- [ ] T002", "- [ ] T001\n## Phase 2\n- [ ] b"] {
        assert_eq!(read(text).unplaced.len(), 1, "{text}");
    }
    let tidy =
        "- [ ] T001 a\n  - [ ] step\n```\n- [ ] T009\n```\n## Review\n- [ ] Looks right\n- T001 is first\n- [x](url)";
    assert_eq!(read(tidy).unplaced, []);
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_with_its_line() {
    let refusal = |text: &str| read(text).check("tasks.md").map_err(|error| error.to_string());
    assert_eq!(refusal("-[ ] a"), Ok(()));
    assert_eq!(refusal("- [ ] a\n<<<<<<< ours").unwrap_err(), "tasks.md:2: a merge conflict is not resolved");
    assert!(refusal(&"- [ ]\n".repeat(limits::TASKS + 5)).unwrap_err().starts_with("tasks.md:50001: "));
    assert!(refusal(&"\n".repeat(limits::LINES + 1)).unwrap_err().starts_with("tasks.md:500001: "));
}

#[test]
fn ticking_writes_in_the_style_of_the_file() {
    for (open, done) in [
        ("- [ ] T1 a\n- [X] T2 b", "- [X] T1 a\n- [X] T2 b"),
        ("## T1 a ##\n- [ ] step", "## T1 a ✅ ##\n- [ ] step"),
        ("## T1 [ ] a", "## T1 [x] a"),
        ("## T1\n**Status:** `Pending` (see notes)", "## T1\n**Status:** `Completed` (see notes)"),
        ("|Id|Status|Box|\n|-|-|-|\n| T1 | PENDING | [ ] |", "|Id|Status|Box|\n|-|-|-|\n| T1 | COMPLETED | [x] |"),
    ] {
        let key = &keys(&read(open))[..1];
        assert_eq!(set_done(open.as_bytes(), key, true).unwrap(), done.as_bytes(), "{open}");
        assert_eq!(set_done(done.as_bytes(), key, true).unwrap(), done.as_bytes(), "{open}");
        assert_eq!(set_done(done.as_bytes(), key, false).unwrap(), open.as_bytes(), "{open}");
    }
    assert_eq!(keys(&read("## T1 a  ✅b")), keys(&read("## T1 a b")));
    let twice = "## T1 a ✅\n- [x] step";
    assert_eq!(set_done(twice.as_bytes(), &keys(&read(twice)), false).unwrap(), b"## T1 a\n- [ ] step");
    assert!(crate::error::Failure::is(
        &set_done(b"- [ ] a", &["gone".into()], true).unwrap_err(),
        crate::error::Code::UnknownTask
    ));
}

#[test]
fn a_status_block_is_complete_once_wired_and_verified() {
    let text = "### T-1: a\r\n- **Status**: completed\r\n- **Wired**: n/a\r\n- **Verified**: no\r\n\
                ### T-2: b\r\n- **Status**: completed\r\n- **Wired**: no\r\n";
    let file = read(text);
    assert!(file.status_blocks && file.done_count() == 2 && !file.is_complete(&file.tasks[0]));
    let edited = set_verified(text.as_bytes(), &keys(&file), true).unwrap();
    assert_eq!(text::decode(&edited), text.replace("Verified**: no", "Verified**: yes") + "- **Verified**: yes\r\n");
    let file = parse(&edited);
    assert!(file.is_complete(&file.tasks[0]) && !file.is_complete(&file.tasks[1]));
    assert_eq!(set_verified(b"- [x] a", &keys(&read("- [x] a")), true).unwrap(), b"- [x] a");
}

/// A file of one random kind, with `¤` wherever a bad byte can go.
fn random_file(random: &mut fastrand::Rng) -> String {
    let kind = random.usize(..5);
    let mut text = String::from("# Tasks ¤ 🌱\n");
    for phase in 1..=random.usize(1..4) {
        text += &format!("\n## Phase {phase}\n\n```\n- [ ] T999 example\n```\n\n");
        text += if kind == 4 { "| ID | Task | Status |\n|---|---|---|\n" } else { "" };
        for number in 1..=random.usize(1..5) {
            let (tick, check, status) = if random.bool() { ("x", " ✅", "completed") } else { (" ", "", "pending") };
            text += &match kind {
                0 => format!("- [{tick}] T{phase}{number} [P] Größe ¤\n  - [ ] step\n"),
                1 => format!("- [{tick}] {number}. 同じ ¤\n  - [ ] {number}.1 part\n"),
                2 => format!("### T{phase}{number}: ¤ title{check}\n\nText\n"),
                3 => {
                    format!("### T-{phase}{number}: ¤\n- **Status**: {status}\n- **Wired**: yes\n- **Verified**: no\n")
                }
                _ => format!("| T{phase}{number} | ¤ title | {status} |\n"),
            };
        }
    }
    text
}

/// The same file, as another editor or person would save it.
fn resave(text: &str, seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = text.replace("\n  - ", ["\n  - ", "\n\t- ", "\n    * "][random.usize(..3)]);
    text = text.replace("\n- [", ["\n- [", "\n* [", "\n+\t[", "\n1. ["][random.usize(..4)]);
    text.insert_str(0, ["", "---\ntitle: x\nlist:\n- [ ] T998\n---\n"][random.usize(..2)]);
    text = text.replace('\n', ["\n", "\r\n", " \n"][random.usize(..3)]);
    let units = std::iter::once(0xfeff).chain(text.encode_utf16()).map(|unit| if unit == 0xa4 { 0xd800 } else { unit });
    let bad: &[u8] = [&b"\xff"[..], b"\xe2\x82", "\u{fffd}".as_bytes()][random.usize(..3)];
    let utf8 = text.split('¤').map(str::as_bytes).collect::<Vec<_>>().join(bad);
    match random.usize(..4) {
        0 => units.flat_map(u16::to_le_bytes).collect(),
        1 => units.flat_map(u16::to_be_bytes).collect(),
        2 => [&b"\xef\xbb\xbf"[..], &utf8].concat(),
        _ => utf8,
    }
}

#[test]
fn how_a_file_is_saved_changes_nothing_and_survives_an_edit() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = random_file(&mut random);
        let (clean, saved) = (read(&text.replace('¤', "\u{fffd}")), resave(&text, seed));
        let file = parse(&saved);
        assert_eq!(
            (summary(&file), keys(&file), &file.unplaced),
            (summary(&clean), keys(&clean), &vec![]),
            "seed {seed}"
        );

        let target = random.usize(..file.tasks.len());
        let (key, was_done) = (&keys(&file)[target..=target], file.tasks[target].done);
        let edited = set_done(&saved, key, !was_done).unwrap();
        let after = parse(&edited);
        let changed: Vec<_> = (0..file.tasks.len()).filter(|&at| file.tasks[at].done != after.tasks[at].done).collect();
        assert_eq!((changed, keys(&after)), (vec![target], keys(&file)), "seed {seed}");
        let differing = file.source.lines().zip(after.source.lines()).filter(|(old, new)| old != new);
        assert_eq!(differing.count(), 1, "seed {seed}");
        assert_eq!(set_done(&edited, key, was_done).unwrap(), saved, "seed {seed}");
        assert_eq!(set_verified(&set_verified(&saved, key, true).unwrap(), key, false).unwrap(), saved, "seed {seed}");
    }
}

/// Pieces of task syntax in any order.
fn jumble(seed: u64) -> String {
    const PIECES: &str = "\n~\n~\n~\n- [ ] ~\n- [x] ~\n  ~\n## ~\n### T1 ~\n### T2~T1~T2 ~1.~2~ ~|~\n|Id|Status|\n|-|-|\n|T3|~[~]~\
        [x]~[ ]~[P] ~✅~\u{fe0f}~**~`~```~---~\nStatus:~\n- **Wired**:~\nVerified: ~done~é~\r~\t~#~-~>~(";
    let pieces: Vec<_> = PIECES.split('~').collect();
    let mut random = fastrand::Rng::with_seed(seed);
    (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn any_text_can_be_read_and_ticked() {
    for seed in 0..3000 {
        let text = jumble(seed);
        let file = read(&text);
        for done in [true, false] {
            let after = parse(&set_done(text.as_bytes(), &keys(&file), done).unwrap());
            assert!(after.tasks.iter().all(|task| task.done == done), "{text:?}");
            assert_eq!(after.tasks.len(), file.tasks.len(), "{text:?}");
            set_verified(text.as_bytes(), &keys(&file), done).unwrap();
        }
    }
}
