//! Wall-clock time, for people to read and for leases. Nothing is ordered by it.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Timestamp(#[schemars(with = "String", extend("format" = "date-time"))] DateTime<Utc>);

impl Timestamp {
    pub fn now() -> Timestamp {
        Timestamp(Utc::now().trunc_subsecs(3))
    }

    pub fn from_unix(seconds: i64) -> Timestamp {
        Timestamp(DateTime::from_timestamp(seconds, 0).unwrap_or_default())
    }

    pub fn plus(self, duration: Duration) -> Timestamp {
        Timestamp(self.0 + duration)
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Timestamp) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }

    /// How long ago this was, in its largest whole unit: `40s`, `12m`, `3h`, `2d`.
    pub fn age(self) -> String {
        let seconds = Timestamp::now().since(self).as_secs();
        let (size, unit) =
            [(86400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, 's'));
        format!("{}{unit}", seconds / size)
    }

    /// `20270102-153000`, as in the name of a feature.
    pub fn compact(self) -> String {
        self.0.format("%Y%m%d-%H%M%S").to_string()
    }

    pub fn date(self) -> String {
        self.0.format("%Y-%m-%d").to_string()
    }
}

impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Timestamp {
        Timestamp(time.into())
    }
}

impl std::fmt::Display for Timestamp {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.format("%Y-%m-%d %H:%M:%SZ").fmt(out)
    }
}
