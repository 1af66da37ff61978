//! The targets' bodies live with the tests, which run them on every saved input.

#[path = "../../tests/support/fuzzing.rs"]
pub mod fuzzing;
#[path = "../../tests/support/round_trip.rs"]
pub mod round_trip;
#[path = "../../tests/support/sealing.rs"]
pub mod sealing;
#[path = "../../tests/support/world.rs"]
pub mod world;
