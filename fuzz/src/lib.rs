//! The targets' bodies live with the tests, which run them on every saved input.

#[path = "../../tests/support/fuzzing.rs"]
pub mod fuzzing;
#[path = "../../tests/support/world.rs"]
pub mod world;
