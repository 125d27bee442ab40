//! workflow

pub mod graph;
