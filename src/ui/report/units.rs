//! Times, counts and prices, rounded for reading.

use crate::store::Cost;

/// In its two largest units: `0.4s`, `42s`, `3m 05s`, `2h 10m`.
pub fn time(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1}s").replace(".0", ""),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

pub fn amount(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { "<$0.01".to_owned() } else { format!("${usd:.2}") }
}

pub fn token_count(cost: &Cost) -> u64 {
    cost.input_tokens.saturating_add(cost.output_tokens)
}

/// Empty when the agent reports none.
pub fn tokens(cost: &Cost) -> String {
    Some(token_count(cost)).filter(|count| *count > 0).map(amount).unwrap_or_default()
}

/// Empty when the agent reports none, which is not the same as free.
pub fn price(cost: &Cost) -> String {
    cost.usd.map(dollars).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!(
            [0.0, 0.44, 9.6, 59.7, 185.0, 3599.8].map(time),
            ["0s", "0.4s", "10s", "1m 00s", "3m 05s", "1h 00m"]
        );
        assert_eq!([999, 1000, 999_949, 999_950].map(amount), ["999", "1.0k", "999.9k", "1.0M"]);
        assert_eq!([0.0, 0.001, 1.239].map(dollars), ["$0.00", "<$0.01", "$1.24"]);
    }
}
