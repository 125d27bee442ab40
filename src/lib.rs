//! The engine behind `git speckit`. Modules are listed from the top layer down, and each imports
//! only from those below it.

pub mod cli;

pub mod mcp;

pub mod ui;

pub mod ops;

pub mod runner;

pub mod catalog;

pub mod workflow;

pub mod project;
pub mod spec;

pub mod store;

pub mod forge;

pub mod git;

pub mod config;
pub mod process;

pub mod digest;
pub mod error;
pub mod files;
pub mod inert;
pub mod limits;
pub mod parallel;
pub mod redact;
pub mod sharing;
pub mod wording;
