//! Researchers side by side, each of whom takes two seconds.

use crate::fixture::Fixture;
use crate::measure::{compare, print_row, time, time_exiting};

const AGENT: &str = r#"case $SPECKIT_STEP in
assess) echo '{"classification": "directional", "gaps": [], "topics": ['"$TOPICS"']}' ;;
specify) mkdir -p "$SPECKIT_FEATURE_DIR"; printf '# Notes\n\n- FR-001: A note is saved.\n' >"$SPECKIT_FEATURE_DIR/spec.md" ;;
research) sleep 2; echo Findings. ;;
esac"#;

pub fn run() {
    let [three, one] = [r#""a", "b", "c""#, r#""a""#].map(|topics| {
        let fixture = Fixture::new(1000);
        fixture.commit();
        time(
            &mut fixture
                .git(&fixture.repo, &["config", "speckit.agentCommand", &format!("TOPICS='{topics}'; {AGENT}")]),
        );
        let mut number = 0;
        move || {
            number += 1;
            let feature = number.to_string();
            time_exiting(&mut fixture.speckit(&fixture.repo, &["new", "Save notes in notes.txt"]), 3);
            time(&mut fixture.speckit(&fixture.repo, &["answer", &feature, "light", "--no-run"]));
            time(&mut fixture.speckit(&fixture.repo, &["step", &feature]))
        }
    });
    print_row("Three researchers of 2 s, 1000 files", "one researcher", compare(5, three, one), Some(1.2));
}
