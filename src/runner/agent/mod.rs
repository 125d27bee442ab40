//! runner/agent
