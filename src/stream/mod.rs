//! What every back end needs to follow a stream of tokens, in this process or from a server.

mod reasoning_parser;
pub mod repetition;
mod watchdog;

pub use reasoning_parser::{ParserState, ReasoningMarkers, ReasoningParser, THINK};
pub use watchdog::Watchdog;
