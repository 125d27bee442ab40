//! A scripted agent for the steps of `new`.

use super::sandbox::Sandbox;

pub const IDEA: &str = "'Save notes in notes.txt'";
pub const ID: &str = "001-save-notes-txt";

/// `$OUT/class` holds the classification. Anything but a prescriptive idea has a blocking gap, which
/// takes one round of two questions. `intake` does an honest job of whatever the step is.
const PRELUDE: &str = r#"
prompt=$OUT/prompt-$(wc -l <"$OUT/calls" | tr -d ' ')
reply() { printf 'Here it is.\n\n```json\n%s\n```\n' "$1"; }
intake() {
  class=$(cat "$OUT/class")
  case $SPECKIT_STEP in
  assess)
    gaps='{"kind": "scope", "text": "Storage is open", "blocking": true}'
    [ $class != prescriptive ] || gaps=
    reply '{"classification": "'$class'", "gaps": ['"$gaps"'], "topics": ["formats", "locking", "search"],
            "approaches": ["files", "sqlite"]}' ;;
  question)
    if grep -q 'Where are' "$prompt"; then reply '{"questions": []}'; else
    reply '{"questions": [{"text": "Where are notes kept?", "choices": ["disk", "cloud"], "recommended": "disk"}, "Who reads them?"]}'
    fi ;;
  research) printf 'Findings on %s.\n\n# Sources\n\nThe code.\n' "$SPECKIT_TOPIC" ;;
  evaluate) reply '{"ranking": [{"approach": "sqlite", "reason": "It searches."}, {"approach": "files", "reason": "Simple."}]}' ;;
  review) reply '{"verdict": "PASS"}' ;;
  *) build ;;
  esac
}
"#;

impl Sandbox {
    /// A project whose agent gives an idea this classification.
    pub fn for_idea(classification: &str) -> Sandbox {
        let sandbox = Sandbox::project();
        sandbox.write("../class", classification);
        sandbox.idea_agent("intake");
        sandbox
    }

    pub fn idea_agent(&self, script: &str) {
        self.agent(&format!("{PRELUDE}\n{script}"));
    }

    /// The prompt of the last call for this step.
    pub fn last_prompt(&self, step: &str) -> String {
        self.prompt(self.calls().iter().rposition(|call| call.starts_with(step)).unwrap() + 1)
    }

    pub fn calls_of(&self, step: &str) -> usize {
        self.calls().iter().filter(|call| call.starts_with(step)).count()
    }

    /// A file in the feature's folder, as committed on its branch.
    pub fn idea_file(&self, name: &str) -> String {
        self.sh(&format!("git show feature/{ID}:specs/{ID}/{name}"))
    }

    /// The types of the events that mark the stages of `new`, in order.
    pub fn stages(&self) -> String {
        let named = "intake interrogation spec_refined routing research_routed research evaluation plan implement verify autofix complete";
        let log = self.speckit("log --json").ok().stdout;
        let types = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["type"].take());
        let types = types.filter_map(|kind| named.split(' ').find(|name| kind == *name));
        types.collect::<Vec<_>>().join(" ")
    }
}
