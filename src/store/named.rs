//! Enums whose variants go by one word each: in records, in ref names and on the screen.

macro_rules! named {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident $word:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];
            pub const WORDS: &[&str] = &[$($word,)*];

            pub fn name(self) -> &'static str {
                Self::WORDS[self as usize]
            }

            /// Whatever the case, and with `_` or a space for `-`.
            pub fn named(word: &str) -> Option<$name> {
                let word = word.trim().replace(['_', ' '], "-");
                Self::ALL.iter().copied().find(|known| known.name().eq_ignore_ascii_case(&word))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.name())
            }
        }
    };
}

pub(super) use named;
