//! Any lines can be decoded as records, and the state that their events fold to can be read back.

#![no_main]

use git_speckit::store::{Claims, Event, GateResult, State, decode_record};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut state = State::default();
    for line in bytes.split(|byte| *byte == b'\n') {
        let _ = (decode_record::<Claims>(line, "claims"), decode_record::<GateResult>(line, "gates"));
        let Ok(mut record) = decode_record::<serde_json::Value>(line, "events") else { continue };
        let mut part = |name| record.get_mut(name).map(serde_json::Value::take).unwrap_or_default();
        if let Ok(fetched) = serde_json::from_value(part("state")) {
            state = fetched;
        }
        if let Ok(event) = serde_json::from_value::<Event>(part("event")) {
            let _ = event.happened.summary();
            state.apply(&event);
        }
    }
    let _ = (state.progress.decisions(), state.cost.to_string());
    serde_json::from_slice::<State>(&serde_json::to_vec(&state).unwrap()).unwrap();
});
