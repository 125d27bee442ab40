//! What a project's spec folders say, and byte-exact edits to them. Everything here maps values to
//! values: files arrive through [`crate::files::Files`].

pub mod docs;
mod heading;
pub mod layout;
pub mod likeness;
pub mod tasks;
pub mod text;
mod visible;
