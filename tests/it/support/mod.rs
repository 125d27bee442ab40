//! What the tests share: scratch repositories, and stand-ins for the model's and the forge's servers.

pub mod forge;
pub mod idea;
pub mod mcp;
pub mod model;
pub mod outside;
#[allow(dead_code, reason = "each test module uses its own part")]
pub mod sandbox;
pub mod team;
pub mod terminal;
